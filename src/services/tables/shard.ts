// This rank's rows of one table. Writes that arrive while one group is being logged form the next group.
import type { ShardMemory, Write } from '../../base/addon/shards.js'
import { HcomdError, quote } from '../../contract/errors.js'
import type { Idempotency, WriteLog } from '../../base/storage/write-log.js'

interface Waiting {
  write: Write
  idempotency?: Idempotency
  resolve: (affected: number) => void
  reject: (error: unknown) => void
}

const GROUP_BYTES = 16 << 20

export class Shard {
  readonly #waiting: Waiting[] = []
  #draining: Promise<void> | undefined
  #closed = false

  constructor(
    readonly memory: ShardMemory,
    private readonly log: WriteLog,
  ) {}

  /** Throws CONFLICT if the key came with another body. */
  hasLanded({ key, fingerprint }: Idempotency): boolean {
    const known = this.log.fingerprintOf(key)
    if (known === undefined || known === fingerprint) return known !== undefined
    const detail = `the Idempotency-Key ${quote(key)} was used for a different write; use a new key for each write`
    throw new HcomdError('CONFLICT', detail)
  }

  /** Gives the keys written, or the rows deleted. Any error but INTERNAL means that nothing changed. */
  write(write: Write, idempotency?: Idempotency): Promise<number> {
    if (this.#closed) return Promise.reject(new HcomdError('NOT_FOUND', 'the table was dropped'))
    return new Promise((resolve, reject) => {
      this.#waiting.push({ write, idempotency, resolve, reject })
      this.#draining ??= this.#drain()
    })
  }

  async close(): Promise<void> {
    this.#closed = true
    await this.#draining
    await this.log.close()
    await this.memory.release()
  }

  async #drain(): Promise<void> {
    while (this.#waiting.length > 0) await this.#land(this.#nextGroup())
    this.#draining = undefined
  }

  /** A retry waits for the group after its first try, whose key is then in the log or free again. */
  #nextGroup(): Waiting[] {
    const group: Waiting[] = []
    const keys = new Set<string | undefined>()
    for (let bytes = 0; bytes < GROUP_BYTES && this.#waiting.length > 0;) {
      const { write, idempotency, resolve, reject } = this.#waiting[0]!
      if (idempotency && keys.has(idempotency.key)) break
      const next = this.#waiting.shift()!
      try {
        if (idempotency && this.hasLanded(idempotency)) resolve(write.keys.count)
        else group.push(next)
      } catch (error) {
        reject(error)
      }
      keys.add(idempotency?.key)
      bytes += write.keys.bytes.byteLength + write.rows.byteLength
    }
    return group
  }

  async #land(group: Waiting[]): Promise<void> {
    if (group.length === 0) return
    try {
      const changes = await this.memory.prepare(group.map(({ write }) => write))
      await this.log.append(changes.map((change, i) => ({ change, idempotency: group[i]!.idempotency })))
      for (const [i, change] of changes.entries()) group[i]!.resolve(await this.memory.apply(change))
      this.log.applied()
    } catch (error) {
      // One write that does not fit must not fail the others.
      const tooMuch = error instanceof HcomdError && ['OUT_OF_MEMORY', 'TOO_LARGE'].includes(error.code)
      if (tooMuch && group.length > 1) for (const waiting of group) await this.#land([waiting])
      else for (const { reject } of group) reject(error)
    }
  }
}
