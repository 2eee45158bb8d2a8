import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs'
import { Readable, pipeline } from 'node:stream'
import { createGunzip } from 'node:zlib'
import { HcomdError, invalid } from '../../contract/errors.js'

const CHUNK_BYTES = 256 * 1024
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b])
const BYTE_ORDER_MARK = Buffer.from('\uFEFF')

export function startsWith(bytes: Buffer, prefix: Buffer): boolean {
  return bytes.subarray(0, prefix.length).equals(prefix)
}

/** A user's file. Reads are synchronous and short: the command line has nothing to serve meanwhile. */
export class InputFile {
  readonly sizeBytes: number
  readonly gzipped: boolean
  readonly #descriptor: number
  #streamedBytes = 0

  constructor(readonly path: string) {
    try {
      // Without O_NONBLOCK, opening a named pipe would wait for a writer.
      this.#descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK)
    } catch (error) {
      throw invalid(`cannot read ${path}: ${(error as Error).message}`)
    }
    const stats = fstatSync(this.#descriptor)
    if (!stats.isFile()) {
      this.close()
      throw this.error(
        stats.isDirectory()
          ? 'this is a folder; name a file in it'
          : 'this is a pipe or device; save it to a file first',
      )
    }
    this.sizeBytes = stats.size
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

  /** The size is checked first, so a length that a broken header claims is never allocated. */
  read(position: number, lengthBytes: number): Buffer {
    const cutShort = () => this.error(`the file is cut short: it ends before byte ${position + lengthBytes}`)
    if (position + lengthBytes > this.sizeBytes) throw cutShort()
    const bytes = Buffer.allocUnsafe(lengthBytes)
    for (let filled = 0; filled < lengthBytes;) {
      const got = readSync(this.#descriptor, bytes, filled, lengthBytes - filled, position + filled)
      if (got === 0) throw cutShort()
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

  /** The content from its start, gunzipped and without a byte order mark. */
  async *chunks(): AsyncGenerator<Buffer, void> {
    const stored = this.#storedChunks()
    let first = true
    for await (const chunk of this.gzipped ? this.#gunzip(stored) : stored) {
      yield first && startsWith(chunk, BYTE_ORDER_MARK) ? chunk.subarray(BYTE_ORDER_MARK.length) : chunk
      first = false
    }
  }

  /** At most `lengthBytes` from the start of `chunks`. */
  async head(lengthBytes: number): Promise<Buffer> {
    const chunks: Buffer[] = []
    let total = 0
    for await (const chunk of this.chunks()) {
      chunks.push(chunk)
      total += chunk.length
      if (total >= lengthBytes) break
    }
    return Buffer.concat(chunks, Math.min(total, lengthBytes))
  }

  close(): void {
    closeSync(this.#descriptor)
  }

  *#storedChunks(): Generator<Buffer, void> {
    for (let position = 0; position < this.sizeBytes; position += CHUNK_BYTES) {
      const chunk = this.readUpTo(position, CHUNK_BYTES)
      this.#streamedBytes = position + chunk.length
      yield chunk
    }
  }

  async *#gunzip(stored: Iterable<Buffer>): AsyncGenerator<Buffer, void> {
    try {
      const source = Readable.from(stored, { objectMode: false })
      yield* pipeline(source, createGunzip({ chunkSize: CHUNK_BYTES }), () => {})
    } catch (error) {
      throw this.error(`the gzip data is damaged or cut short (${(error as Error).message})`)
    }
  }
}

/** The files of one import, which are closed together. */
export class InputFiles {
  readonly #opened: InputFile[] = []

  open(path: string): InputFile {
    const file = new InputFile(path)
    this.#opened.push(file)
    return file
  }

  close(): void {
    for (const file of this.#opened.splice(0)) file.close()
  }
}
