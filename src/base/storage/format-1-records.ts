// Reads the checksummed records of one LMDB environment. LMDB itself trusts its file, and crashes on a damaged page.
import { closeSync, openSync, readSync, statSync } from 'node:fs'
import { constants } from 'node:os'
import { join } from 'node:path'
import { getSystemErrorName } from 'node:util'
import { crc32 } from 'node:zlib'
import { type RootDatabase, open } from 'lmdb'
import type { StartError } from '../../contract/errors.js'
import { exitOnFault } from '../addon/process.js'
import { damaged } from './faults.js'

const CHECKSUM_BYTES = 4
const KEYS_AT_ONCE = 4096
/** In each of the file's first two pages. */
const META = { pageBytesAt: 48, commitAt: 152, bytes: 160 }

/** Commits go to the two meta pages in turn. If a number is damaged, LMDB may silently take the older one. */
function hasConsecutiveCommits(file: string): boolean {
  const [first, second] = [Buffer.alloc(META.bytes), Buffer.alloc(META.bytes)]
  const descriptor = openSync(file, 'r')
  try {
    readSync(descriptor, first, { position: 0 })
    readSync(descriptor, second, { position: first.readUInt32LE(META.pageBytesAt) })
  } finally {
    closeSync(descriptor)
  }
  return [1n, -1n].includes(first.readBigUInt64LE(META.commitAt) - second.readBigUInt64LE(META.commitAt))
}

export class Records {
  readonly #db: RootDatabase<Buffer, Buffer>
  readonly #file: string

  /** `wayOut` ends the message about a damaged file. */
  constructor(
    folder: string,
    private readonly wayOut: string,
  ) {
    this.#file = join(folder, 'data.mdb')
    if (!statSync(this.#file, { throwIfNoEntry: false })?.size) throw this.#damaged('it is missing or empty')
    if (!hasConsecutiveCommits(this.#file)) throw this.#damaged('its headers do not follow each other')
    this.#db = this.#guarded(() =>
      open({
        path: folder,
        noSubdir: false,
        encoding: 'binary',
        keyEncoding: 'binary',
        readOnly: true,
        overlappingSync: false,
      }),
    )
    const countsAgree = () =>
      this.#db.getKeysCount({ start: Buffer.of(0) }) ===
      (this.#db.getStats() as { entryCount: number }).entryCount
    if (!this.#guarded(countsAgree)) throw this.#damaged('records are missing')
  }

  get(key: Buffer): Buffer {
    const record = this.#guarded(() => this.#db.getBinary(key))
    if (!record) throw this.#damaged('a record is missing')
    const value = record.subarray(0, -CHECKSUM_BYTES)
    if (record.length < CHECKSUM_BYTES || record.readUInt32LE(value.length) !== crc32(value, crc32(key)))
      throw this.#damaged('a record does not match its checksum')
    return value
  }

  json<T>(key: string): T {
    return JSON.parse(this.get(Buffer.from(key)).toString()) as T
  }

  *keysStartingWith(letter: string): Generator<Buffer> {
    const end = Buffer.of(letter.charCodeAt(0) + 1)
    for (let start = Buffer.from(letter); ;) {
      const keys = this.#guarded(() =>
        Array.from(this.#db.getKeys({ start, end, limit: KEYS_AT_ONCE }), (key) => Buffer.from(key)),
      )
      if (keys.length === 0) return
      yield* keys
      start = Buffer.concat([keys.at(-1)!, Buffer.of(0)])
    }
  }

  close(): Promise<void> {
    return this.#db.close()
  }

  #damaged(cause: string): StartError {
    return damaged(this.#file, cause, this.wayOut)
  }

  /** LMDB's own errors have negative numbers. The kernel's say nothing of the file, except on the size to map. */
  #guarded<T>(read: () => T): T {
    try {
      return exitOnFault(`hcomd: ${this.#damaged('LMDB cannot read it').message}\n`, read)
    } catch (error) {
      const { code, message } = error as { code?: unknown; message: string }
      if (typeof code !== 'number' || code <= 0) throw this.#damaged(message)
      if (code === constants.errno.ENOMEM)
        throw this.#damaged('its header asks for more than can be mapped, unless ulimit -v is too low')
      throw Object.assign(error as Error, { code: getSystemErrorName(-code), errno: -code })
    }
  }
}
