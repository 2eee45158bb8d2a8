import { randomBytes } from 'node:crypto'
import type { Stats } from 'node:fs'
import { type FileHandle, open, rename, rm, stat } from 'node:fs/promises'
import { invalid } from '../../contract/errors.js'

const COPY_BYTES = 1024 * 1024

/** A file in the making, under a temporary name beside `path`. */
export class OutputFile {
  sizeBytes = 0

  constructor(
    readonly path: string,
    readonly temporaryPath: string,
    readonly handle: FileHandle,
  ) {}

  async append(data: Uint8Array | string): Promise<void> {
    await this.handle.appendFile(data)
    this.sizeBytes += Buffer.byteLength(data)
  }

  async overwriteStart(data: Uint8Array): Promise<void> {
    await this.handle.write(data, 0, data.length, 0)
  }

  async read(position: number, lengthBytes: number): Promise<Buffer> {
    const { buffer, bytesRead } = await this.handle.read(
      Buffer.allocUnsafe(lengthBytes),
      0,
      lengthBytes,
      position,
    )
    return buffer.subarray(0, bytesRead)
  }

  async appendFrom(other: OutputFile, position = 0): Promise<void> {
    for (; position < other.sizeBytes; position += COPY_BYTES)
      await this.append(await other.read(position, COPY_BYTES))
  }
}

/** Where the group cannot be kept, the new one gets only what everyone had. */
async function copyAccess({ uid, gid, mode }: Stats, handle: FileHandle): Promise<void> {
  const sameGroup = await handle
    .chown(uid, gid)
    .catch(() => handle.chown(-1, gid))
    .then(
      () => true,
      () => false,
    )
  // Some file systems have no modes. The file then stays as it was made, for its owner alone.
  await handle.chmod(mode & (sameGroup ? 0o777 : 0o707 | ((mode & 0o007) << 3))).catch(() => {})
}

/** The files of one export. None appears under its own name until all are complete. */
export class OutputFiles {
  readonly #created: OutputFile[] = []

  /** `mainPath` is the table's own file. A new file beside it is as private as it is. */
  constructor(private readonly mainPath: string) {}

  /** It is never more open than the file that it will replace. */
  async create(path: string): Promise<OutputFile> {
    const replaced = await stat(path).catch(() => undefined)
    // The rename would put a file in the place of a device or a pipe.
    if (path === '-' || replaced?.isFile() === false)
      throw invalid(`cannot write ${path}: an export needs a regular file, and no folder, pipe or device`)
    const earlier = replaced ?? (await stat(this.mainPath).catch(() => undefined))
    const temporaryPath = `${path}.${randomBytes(4).toString('hex')}.partial`
    const handle = await open(temporaryPath, 'wx+', earlier ? earlier.mode & 0o600 : 0o666).catch(
      (error: Error) => {
        throw invalid(`cannot write ${path}: ${error.message}`)
      },
    )
    const file = new OutputFile(path, temporaryPath, handle)
    this.#created.push(file)
    if (earlier) await copyAccess(earlier, handle)
    return file
  }

  async publish(files: OutputFile[]): Promise<void> {
    for (const { handle } of files) await handle.sync()
    for (const { temporaryPath, path } of files) await rename(temporaryPath, path)
  }

  /** Removes whatever was not published. */
  async close(): Promise<void> {
    for (const { handle, temporaryPath } of this.#created.splice(0)) {
      await handle.close()
      await rm(temporaryPath, { force: true })
    }
  }
}

/** Takes a table's rows in pages. Their number is known only at the end, as the table may be written meanwhile. */
export interface RowWriter<Page> {
  append(page: Page): Promise<void>
  /** Gives the files to publish. */
  finish(rows: number): Promise<OutputFile[]>
}
