// Durable weights on disk: weights/ID/IMAGE.safetensors, each the published file, whose checksum is in the catalog.
import { existsSync } from 'node:fs'
import { type FileHandle, open, readdir, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import type { BaseLogger } from 'pino'
import { Segment } from '../../base/addon/segments.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import { Serial } from '../../base/serial.js'
import { codeOf, diskFull, isOutOfDescriptors, refusalOf } from '../../base/storage/faults.js'
import {
  changeFolder,
  freeBytes,
  makeFolder,
  readAt,
  syncData,
  writeAt,
  writeWhole,
} from '../../base/storage/files.js'
import { HcomdError } from '../../contract/errors.js'
import { Image } from './image.js'
import type { ImageFacts, WeightsSpec } from './ledger.js'

const SUFFIX = '.safetensors'
const PIECE_BYTES = 4 << 20
/** So that no one sync comes near `syncMs`, or keeps the journal's waiting. */
const SYNC_EVERY_BYTES = 64 << 20
/** Left for the catalog and the journal. */
const SPARE_BYTES = 2 << 20

export interface FileWork {
  /** The weights'. */
  id: string
  facts: ImageFacts
  /** Called before each piece, and throws to end the work. */
  onPiece: (doneBytes: number) => void
}

/** The files of one name, which change one at a time. */
class Folder {
  readonly queue = new Serial()
  /** What this process has found of each image that it has written or read. */
  readonly found = new Map<string, 'whole' | 'damaged'>()

  constructor(readonly path: string) {}

  pathOf(image: string): string {
    return join(this.path, image + SUFFIX)
  }
}

export class ImageFiles {
  readonly #root: string
  readonly #folders = new Map<string, Folder>()

  constructor(
    private readonly cluster: Cluster,
    dataDir: string,
    private readonly log: BaseLogger,
  ) {
    this.#root = join(dataDir, 'weights')
  }

  /** Whether there is a file that is not known to be damaged. */
  mayHave(id: string, image: string): boolean {
    const folder = this.#folderOf(id)
    return folder.found.get(image) !== 'damaged' && existsSync(folder.pathOf(image))
  }

  /** Undefined if the file is missing or damaged. */
  load(work: FileWork): Promise<Image | undefined> {
    const { bytes, checksum } = work.facts
    return this.#inTurn(work, async (folder) => {
      if (!this.mayHave(work.id, work.facts.image)) return undefined
      const segment = await Segment.create(this.cluster.runtime, bytes)
      let image: Image | undefined
      try {
        const copyIn = async (at: number, piece: Buffer) => (await segment.write(at, piece), true)
        if (!(await this.#read(folder, work, copyIn, async () => (await segment.checksum()) === checksum)))
          return undefined
        await segment.seal('contents')
        return (image = new Image(segment, checksum))
      } finally {
        if (!image) await segment.release()
      }
    })
  }

  /** On disk when it resolves. A file that is there already is compared, and written again if it differs. */
  store(work: FileWork, image: Image): Promise<void> {
    const { segment } = image
    const { image: name } = work.facts
    return image.during(() =>
      this.#inTurn(work, async (folder) => {
        if (folder.found.get(name) === 'whole' && this.mayHave(work.id, name)) return
        const own = Buffer.allocUnsafeSlow(Math.min(PIECE_BYTES, segment.bytes))
        const pieceAt = (at: number) => segment.readInto(at, own.subarray(0, segment.bytes - at))
        const isSame = async (at: number, piece: Buffer) => piece.equals(await pieceAt(at))
        if (this.mayHave(work.id, name) && (await this.#read(folder, work, isSame))) return
        await this.#write(folder, work, pieceAt)
      }),
    )
  }

  /** Removes the files that the ledger has given up. One with a number that it has not reached is left alone. */
  prune(id: string, current: () => WeightsSpec | undefined): Promise<void> {
    const folder = this.#folderOf(id)
    return folder.queue.run(async () => {
      const names = existsSync(folder.path) ? await readdir(folder.path) : []
      const spec = current()
      if (!spec) return
      const wanted = new Set([...spec.versions, ...spec.pending].map(({ image }) => image))
      for (const image of folder.found.keys()) if (!wanted.has(image)) folder.found.delete(image)
      for (const name of names) {
        const [, image, number, draft] = /^((\d+)-[0-9a-f]+)\.safetensors(\.tmp)?$/.exec(name) ?? []
        if (draft || (Number(number) <= spec.lastVersion && !wanted.has(image!)))
          await rm(join(folder.path, name))
      }
    })
  }

  /** May be repeated. */
  async erase(id: string): Promise<void> {
    const { queue, path } = this.#folderOf(id)
    await queue.run(async () => {
      if (existsSync(path)) await changeFolder(this.#root, () => rm(path, { recursive: true }))
    })
    this.#folders.delete(id)
  }

  #folderOf(id: string): Folder {
    if (!this.#folders.has(id)) this.#folders.set(id, new Folder(join(this.#root, id)))
    return this.#folders.get(id)!
  }

  #inTurn<T>({ id, facts, onPiece }: FileWork, work: (folder: Folder) => Promise<T>): Promise<T> {
    const folder = this.#folderOf(id)
    const { budget, rank } = this.cluster
    return folder.queue.run(async () => {
      onPiece(0)
      const bufferBytes = 2 * Math.min(PIECE_BYTES, facts.bytes)
      return budget
        .during('queuedWriteBytes', bufferBytes, () => work(folder))
        .catch((error: unknown) => {
          throw refusalOf(error, rank)
        })
    })
  }

  /** Whether the file has the right size, and passes both checks. */
  async #read(
    folder: Folder,
    { facts: { image, bytes }, onPiece }: FileWork,
    checkPiece: (at: number, piece: Buffer) => Promise<boolean>,
    checkWhole = () => Promise.resolve(true),
  ): Promise<boolean> {
    const path = folder.pathOf(image)
    const buffer = Buffer.allocUnsafeSlow(Math.min(PIECE_BYTES, bytes))
    let file: FileHandle | undefined
    let fault: string | undefined
    try {
      file = await open(path, 'r')
      const { size } = await file.stat()
      let whole = size === bytes
      for (let at = 0; whole && at < bytes; at += PIECE_BYTES) {
        onPiece(at)
        whole = await checkPiece(at, await readAt(file, buffer.subarray(0, bytes - at), at))
      }
      if (size !== bytes) fault = `it has ${size} bytes, not ${bytes}`
      else if (!whole || !(await checkWhole())) fault = 'it does not match its checksum'
    } catch (error) {
      if (error instanceof HcomdError || !codeOf(error) || isOutOfDescriptors(error)) throw error
      fault = `it cannot be read (${(error as Error).message})`
    } finally {
      await file?.close()
    }
    // The last process may have ended between its rename and its sync.
    if (!fault) await changeFolder(folder.path)
    else
      this.log.error(
        `${path} is damaged: ${fault}. It is not served, and is replaced if another rank has the version`,
      )
    folder.found.set(image, fault ? 'damaged' : 'whole')
    return !fault
  }

  async #write(
    folder: Folder,
    { facts: { image, bytes }, onPiece }: FileWork,
    pieceAt: (at: number) => Promise<Buffer>,
  ): Promise<void> {
    await makeFolder(dirname(folder.path))
    await makeFolder(folder.path)
    const path = folder.pathOf(image)
    if (freeBytes(folder.path) < bytes + SPARE_BYTES) throw diskFull(this.cluster.rank)
    await writeWhole(path, async (file) => {
      for (let at = 0; at < bytes; at += PIECE_BYTES) {
        onPiece(at)
        if (at > 0 && at % SYNC_EVERY_BYTES === 0) await syncData(file, path, true)
        await writeAt(file, path, [await pieceAt(at)], at)
      }
    })
    folder.found.set(image, 'whole')
  }
}
