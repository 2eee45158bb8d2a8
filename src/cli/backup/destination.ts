// The folder that a backup is written to. Each run has a folder of its own in it, and the manifest is replaced only
// when all of that is on disk. So wherever a run is cut short, an earlier backup is whole.
import { randomBytes } from 'node:crypto'
import { type FileHandle, mkdir, open, readdir, rm } from 'node:fs/promises'
import { dirname, join, resolve } from 'node:path'
import { crc32 } from 'node:zlib'
import { tryLock } from '../../base/addon/process.js'
import { isOutOfSpace } from '../../base/storage/faults.js'
import { seal } from '../../base/storage/sealed-json.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { OutputFiles } from '../formats/output-file.js'
import { MANIFEST, type Manifest, ROWS_FOLDER, type SavedFile, readManifest } from './manifest.js'

const MANIFEST_DRAFT = /^backup\.json\.[0-9a-f]{8}\.partial$/

async function whileOpen(
  path: string,
  flags: string,
  use: (file: FileHandle) => Promise<void>,
): Promise<void> {
  const file = await open(path, flags)
  await use(file).finally(() => file.close())
}

function syncFolder(path: string): Promise<void> {
  return whileOpen(path, 'r', (folder) => folder.sync())
}

export class Destination {
  /** Those whose entries are not on disk yet. */
  readonly #changedFolders = new Set<string>()
  readonly #rowsFolder = `rows-${randomBytes(8).toString('hex')}`
  #fileCount = 0
  #isPublished = false

  /** `lock` keeps other backups out until it is closed. */
  private constructor(
    private readonly path: string,
    private readonly lock: FileHandle,
  ) {}

  static async open(given: string, replace: boolean): Promise<Destination> {
    const path = resolve(given)
    const firstMade = await mkdir(path, { recursive: true, mode: 0o700 })
    const destination = new Destination(path, await open(path, 'r'))
    try {
      if (!tryLock(destination.lock.fd))
        throw new HcomdError('CONFLICT', `${given} is in use by another hcomd process; choose another folder`)
      const hasBackup = (await readdir(path)).includes(MANIFEST)
      if (hasBackup && !replace)
        throw new HcomdError(
          'CONFLICT',
          `${given} holds a backup; choose another folder, or pass --replace to put this one in its place once it is whole`,
        )
      await destination.#removeRuns(hasBackup ? await destination.#runsInUse() : [])
    } catch (error) {
      await destination.lock.close()
      throw error
    }
    for (let made = path; firstMade && made.length >= firstMade.length; made = dirname(made))
      destination.#changedFolders.add(dirname(made))
    return destination
  }

  /** Numbers run through all tables, since two tables may share a folder where names have no case. */
  async save(table: string, rowCount: number, bytes: Uint8Array): Promise<SavedFile> {
    const path = `${this.#rowsFolder}/${table}/${String(this.#fileCount++).padStart(6, '0')}.safetensors`
    const folder = join(this.path, this.#rowsFolder, table)
    await mkdir(folder, { recursive: true })
    this.#changedFolders.add(folder).add(dirname(folder)).add(this.path)
    await whileOpen(join(this.path, path), 'wx', async (file) => {
      await writeAll(file, bytes)
      await file.datasync()
    })
    return { path, rowCount, bytes: bytes.length, crc32: crc32(bytes) }
  }

  async publish(manifest: Manifest): Promise<void> {
    for (const folder of this.#changedFolders) await syncFolder(folder)
    const path = join(this.path, MANIFEST)
    const files = new OutputFiles(path)
    try {
      const file = await files.create(path)
      await file.append(seal(manifest))
      await files.publish([file])
      this.#isPublished = true
    } finally {
      await files.close()
    }
    await this.lock.sync()
    await this.#removeRuns([this.#rowsFolder])
  }

  /** Removes this run's files unless they were published. */
  async close(): Promise<void> {
    if (!this.#isPublished) await rm(join(this.path, this.#rowsFolder), { recursive: true, force: true })
    await this.lock.close()
  }

  /** Undefined if the manifest cannot say. */
  async #runsInUse(): Promise<string[] | undefined> {
    const manifest = await readManifest(this.path).catch(() => undefined)
    return manifest?.tables.flatMap(({ files }) => files.map(({ path }) => path.split('/')[0]!))
  }

  /** What runs that were killed or replaced have left. */
  async #removeRuns(kept: string[] | undefined): Promise<void> {
    for (const name of kept ? await readdir(this.path) : []) {
      if ((ROWS_FOLDER.test(name) && !kept!.includes(name)) || MANIFEST_DRAFT.test(name))
        await rm(join(this.path, name), { recursive: true, force: true })
    }
  }
}

/** In large calls, where `writeFile` makes many small ones. */
async function writeAll(file: FileHandle, bytes: Uint8Array): Promise<void> {
  for (let done = 0; done < bytes.length;) done += (await file.write(bytes, done)).bytesWritten
}

/** For what the system says of the folder. Any other error is given back. */
export function asFolderError(error: unknown, folder: string): unknown {
  if (!(error instanceof Error && 'syscall' in error)) return error
  const detail = `cannot write a backup to ${folder}: ${error.message}`
  return isOutOfSpace(error) ? new HcomdError('DISK_FULL', detail) : invalid(detail)
}
