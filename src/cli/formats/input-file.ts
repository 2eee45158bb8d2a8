import { randomUUID } from 'node:crypto'
import {
  closeSync,
  constants,
  createReadStream,
  fstatSync,
  openSync,
  read,
  readSync,
  statSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Readable, type Transform, pipeline } from 'node:stream'
import { promisify } from 'node:util'
import { createGunzip } from 'node:zlib'
import { HcomdError, invalid } from '../../contract/errors.js'

export const CHUNK_BYTES = 256 * 1024
export const STANDARD_INPUT = '-'
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b])
const readAsync = promisify(read)

export function startsWith(bytes: Buffer, prefix: Buffer): boolean {
  return bytes.subarray(0, prefix.length).equals(prefix)
}

/** At most `lengthBytes` from the start of `chunks`. */
export async function headOf(chunks: AsyncIterable<Buffer>, lengthBytes: number): Promise<Buffer> {
  const taken: Buffer[] = []
  let total = 0
  for await (const chunk of chunks) {
    taken.push(chunk)
    total += chunk.length
    if (total >= lengthBytes) break
  }
  return Buffer.concat(taken, Math.min(total, lengthBytes))
}

/** A user's file, or a stretch of one. `path` is its name in messages. */
export class InputFile {
  readonly gzipped: boolean
  #streamedBytes = 0

  constructor(
    readonly path: string,
    readonly descriptor: number,
    readonly sizeBytes: number,
    /** Of its text; UTF-8 by default. */
    readonly encoding?: string,
    private readonly start = 0,
  ) {
    this.gzipped = startsWith(this.readUpTo(0, GZIP_MAGIC.length), GZIP_MAGIC)
  }

  error(detail: string): HcomdError {
    return invalid(`${this.path}: ${detail}`)
  }

  /** Puts this file's name on the errors of a parser that does not know it. */
  naming<T>(parse: () => T): T {
    try {
      return parse()
    } catch (error) {
      throw error instanceof HcomdError ? this.error(error.message) : error
    }
  }

  stretch(name: string, position: number, lengthBytes: number): InputFile {
    if (position + lengthBytes > this.sizeBytes) throw this.#cutShort(position + lengthBytes)
    return new InputFile(name, this.descriptor, lengthBytes, this.encoding, this.start + position)
  }

  /** The size is checked first, so a length that a broken header claims is never allocated. */
  read(position: number, lengthBytes: number): Buffer {
    const end = position + lengthBytes
    if (end > this.sizeBytes) throw this.#cutShort(end)
    const bytes = Buffer.allocUnsafeSlow(lengthBytes)
    for (let filled = 0; filled < lengthBytes;) {
      const got = readSync(
        this.descriptor,
        bytes,
        filled,
        lengthBytes - filled,
        this.start + position + filled,
      )
      if (got === 0) throw this.#cutShort(end)
      filled += got
    }
    return bytes
  }

  readUpTo(position: number, lengthBytes: number): Buffer {
    return this.read(position, Math.min(lengthBytes, this.sizeBytes - position))
  }

  /** How far the latest `chunks` has come, from 0 to 1. */
  get progress(): number {
    return this.#streamedBytes / this.sizeBytes
  }

  /** The content from its start, gunzipped. */
  chunks(): AsyncGenerator<Buffer, void> {
    return this.gzipped ? this.unpacked(createGunzip({ chunkSize: CHUNK_BYTES }), 'gzip') : this.#stored()
  }

  async *unpacked(unpacker: Transform, kind: string): AsyncGenerator<Buffer, void> {
    try {
      yield* pipeline(Readable.from(this.#stored(), { objectMode: false }), unpacker, () => {})
    } catch (error) {
      throw this.error(`the ${kind} data is damaged or cut short (${(error as Error).message})`)
    }
  }

  /** The content as UTF-8, with its byte order mark. */
  async *text(): AsyncGenerator<Buffer, void> {
    if (this.encoding === undefined) return yield* this.chunks()
    const decoder = new TextDecoder(this.encoding, { fatal: true, ignoreBOM: true })
    const decode = (chunk?: Buffer) => {
      try {
        return Buffer.from(decoder.decode(chunk, { stream: chunk !== undefined }))
      } catch {
        throw this.error(`this is not ${decoder.encoding} text; name its encoding with --encoding`)
      }
    }
    for await (const chunk of this.chunks()) yield decode(chunk)
    yield decode()
  }

  /** Not with blocking reads: the event loop must turn, to send one batch while the next is parsed. */
  async *#stored(): AsyncGenerator<Buffer, void> {
    for (let position = 0; position < this.sizeBytes;) {
      const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, this.sizeBytes - position))
      const { bytesRead } = await readAsync(this.descriptor, chunk, 0, chunk.length, this.start + position)
      if (bytesRead === 0) throw this.#cutShort(this.sizeBytes)
      this.#streamedBytes = position += bytesRead
      yield chunk.subarray(0, bytesRead)
    }
  }

  #cutShort(end: number): HcomdError {
    return this.error(`the file is cut short: it ends before byte ${end}`)
  }
}

/** Gives the system's refusal of `use` as one of the file. */
export function reading<T>(path: string, use: () => T): T {
  try {
    return use()
  } catch (error) {
    throw invalid(`cannot read ${path}: ${(error as Error).message}`)
  }
}

/** The files of one import, which are closed together. */
export class InputFiles {
  readonly #descriptors: number[] = []

  constructor(private readonly encoding?: string) {}

  open(path: string): InputFile {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    const descriptor = reading(path, () => openSync(path, constants.O_RDONLY | constants.O_NONBLOCK))
    this.#descriptors.push(descriptor)
    const stats = fstatSync(descriptor)
    if (stats.isFile()) return new InputFile(path, descriptor, stats.size, this.encoding)
    throw invalid(`${path}: this is a ${stats.isDirectory() ? 'folder' : 'pipe or device'}; name a file`)
  }

  /** As `open`, but it also takes standard input and pipes. */
  async receive(path: string): Promise<InputFile> {
    if (path !== STANDARD_INPUT) {
      const isPipe = reading(path, () => statSync(path)).isFIFO()
      return isPipe ? this.spool(path, createReadStream(path)) : this.open(path)
    }
    if (process.stdin.isTTY) throw invalid('standard input is a terminal; pipe a file into it, or name one')
    return this.spool('standard input', process.stdin)
  }

  /** Readers go back and forth, so a stream is kept in a temporary file, which has no name and ends with the process. */
  async spool(name: string, chunks: AsyncIterable<Buffer>): Promise<InputFile> {
    const path = join(tmpdir(), `hcomd-${randomUUID()}`)
    try {
      const descriptor = openSync(path, 'wx+', 0o600)
      this.#descriptors.push(descriptor)
      unlinkSync(path)
      for await (const chunk of chunks) writeFileSync(descriptor, chunk)
      return new InputFile(name, descriptor, fstatSync(descriptor).size, this.encoding)
    } catch (error) {
      if (error instanceof HcomdError) throw error
      throw invalid(
        `cannot copy ${name} to ${tmpdir()}: ${(error as Error).message}; TMPDIR names another folder`,
      )
    }
  }

  close(): void {
    for (const descriptor of this.#descriptors.splice(0)) closeSync(descriptor)
  }
}
