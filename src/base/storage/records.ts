// Checksummed records in one LMDB environment. LMDB itself trusts its file.
import { statSync } from 'node:fs'
import { constants } from 'node:os'
import { join } from 'node:path'
import { crc32 } from 'node:zlib'
import { type RootDatabase, open } from 'lmdb'
import { exitOnFault } from '../addon/process.js'
import { StartError } from '../../contract/errors.js'
import { endRank } from '../invariant.js'
import { damaged, isOutOfSpace } from './faults.js'
import { freeBytes } from './files.js'

export type Put = [key: Buffer, parts: Uint8Array[]]

const CHECKSUM_BYTES = 4
const FULL_BYTES = 1 << 20
const REMOVALS_PER_COMMIT = 2000

export function jsonPut(key: Buffer, value: unknown): Put {
  return [key, [Buffer.from(JSON.stringify(value))]]
}

function openDatabase(folder: string): RootDatabase<Buffer, Buffer> {
  return open({
    path: folder,
    noSubdir: false,
    encoding: 'binary',
    keyEncoding: 'binary',
    // By default a commit resolves before it is synced.
    overlappingSync: false,
    // A batch that lmdb starts by itself has a promise that nobody can catch.
    eventTurnBatching: false,
  })
}

export class Records {
  #db!: RootDatabase<Buffer, Buffer>
  readonly #file: string

  private constructor(
    folder: string,
    private readonly wayOut: string,
  ) {
    this.#file = join(folder, 'data.mdb')
  }

  static create(folder: string): Records {
    const records = new Records(folder, 'remove it')
    records.#db = openDatabase(folder)
    return records
  }

  /** `wayOut` ends the message about a damaged file. */
  static open(folder: string, wayOut: string): Records {
    const records = new Records(folder, wayOut)
    // LMDB would quietly start a new one.
    if (!statSync(records.#file, { throwIfNoEntry: false })?.size)
      throw records.damaged('it is missing or empty')
    records.atStart(() => {
      records.#db = openDatabase(folder)
      // Visits every page that holds keys, so that none can crash this rank later.
      const { entryCount } = records.#db.getStats() as { entryCount: number }
      if (records.#db.getKeysCount({ start: Buffer.of(0) }) !== entryCount)
        throw records.damaged('records are missing')
    })
    return records
  }

  damaged(cause: string): StartError {
    return damaged(this.#file, cause, this.wayOut)
  }

  /** For the first reads of a file: LMDB follows what is in it, and crashes on a damaged page. */
  atStart<T>(read: () => T): T {
    try {
      return exitOnFault(`hcomd: ${this.damaged('LMDB cannot read it').message}\n`, read)
    } catch (error) {
      throw error instanceof StartError ? error : this.damaged((error as Error).message)
    }
  }

  get(key: Buffer): Buffer | undefined {
    const record = this.#db.getBinary(key)
    if (!record) return undefined
    const value = record.subarray(0, -CHECKSUM_BYTES)
    if (record.length < CHECKSUM_BYTES || record.readUInt32LE(value.length) !== crc32(value, crc32(key))) {
      throw this.damaged('a record does not match its checksum')
    }
    return value
  }

  require(key: Buffer): Buffer {
    const value = this.get(key)
    if (!value) throw this.damaged('a record is missing')
    return value
  }

  requireJson<T>(key: Buffer): T {
    return JSON.parse(this.require(key).toString()) as T
  }

  /** One transaction, on disk when it resolves. */
  put(puts: Put[]): Promise<void> {
    const sealed = puts.map(([key, parts]) => {
      const record = Buffer.concat([...parts, Buffer.alloc(CHECKSUM_BYTES)])
      const value = record.subarray(0, -CHECKSUM_BYTES)
      record.writeUInt32LE(crc32(value, crc32(key)), value.length)
      return [key, record] as const
    })
    return this.#commit(() => sealed.forEach(([key, record]) => void this.#db.put(key, record)))
  }

  /** From `start` up to but not including `end`, in several transactions. */
  async removeRange(start: Buffer, end: Buffer): Promise<void> {
    for (;;) {
      const keys = Array.from(this.#db.getKeys({ start, end, limit: REMOVALS_PER_COMMIT }), (key) =>
        Buffer.from(key),
      )
      if (keys.length === 0) return
      await this.#commit(() => keys.forEach((key) => void this.#db.remove(key)))
    }
  }

  close(): Promise<void> {
    return this.#db.close()
  }

  async #commit(write: () => void): Promise<void> {
    try {
      await this.#db.batch(write)
    } catch (error) {
      // The cause comes as a second rejection.
      const cause = await (error as { commitError?: Promise<never> }).commitError?.catch(
        (cause: Error) => cause,
      )
      throw await this.#refusalOrEnd(cause ?? (error as Error))
    }
  }

  /** Only a commit that found no room is known not to have landed. LMDB calls a write that was cut short EIO. */
  async #refusalOrEnd(cause: Error): Promise<Error> {
    if (isOutOfSpace(cause)) return cause
    const cutShort = (cause as { code?: unknown }).code === constants.errno.EIO
    if (cutShort && (await freeBytes(this.#file).catch(() => Infinity)) < FULL_BYTES)
      return Object.assign(cause, { code: constants.errno.ENOSPC })
    return endRank(`${this.#file} could not be written or synced`, cause)
  }
}
