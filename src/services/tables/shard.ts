// This rank's rows of one table. Writes that arrive while one group is being logged form the next group.
import { randomBytes } from 'node:crypto'
import type { PreparedWrite, ShardMemory, Write } from '../../base/addon/shards.js'
import { type Idempotency, resultOf } from '../../base/idempotency/keys.js'
import { endRank } from '../../base/invariant.js'
import type { WriteLog } from '../../base/storage/write-log.js'
import { HcomdError } from '../../contract/errors.js'

interface Waiting {
  write: Write
  idempotency?: Idempotency
  resolve: (affected: number) => void
  reject: (error: unknown) => void
}

/** Work that needs the shard to stand still. It never rejects. */
type Pause = () => Promise<void>

const GROUP_BYTES = 16 << 20

export class Shard {
  /** Rows keep their positions only as long as this object lives, so a scan's cursor names it. */
  readonly generation = randomBytes(6).toString('hex')
  readonly #queue: (Waiting | Pause)[] = []
  /** How many writes under each key are queued or being logged. */
  readonly #unsettledKeys = new Map<string, number>()
  #draining: Promise<void> | undefined
  #closed = false

  constructor(
    readonly memory: ShardMemory,
    private readonly log: WriteLog,
  ) {}

  /** What the write under this key gave, if it has landed. Throws CONFLICT if the key came with another. */
  resultOf(idempotency: Idempotency): number | undefined {
    return resultOf(this.log.keys, idempotency)
  }

  /** Whether any write under this key has landed, or still may. */
  knows(key: string): boolean {
    return this.#unsettledKeys.has(key) || this.log.keys.recordOf({ key, fingerprint: '' }) !== undefined
  }

  /** Gives the keys written, or the rows deleted. An error means that nothing changed. */
  async write(write: Write, idempotency?: Idempotency): Promise<number> {
    this.#countUnsettled(idempotency, 1)
    try {
      return await new Promise((resolve, reject) => this.#enqueue({ write, idempotency, resolve, reject }))
    } finally {
      this.#countUnsettled(idempotency, -1)
    }
  }

  /** Runs `work` after the writes that are queued, and holds back later ones until it has settled. */
  betweenWrites<T>(work: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => this.#enqueue(() => work().then(resolve, reject)))
  }

  async close(): Promise<void> {
    this.#closed = true
    await this.#draining
    await this.log.close()
    await this.memory.release()
  }

  #countUnsettled(idempotency: Idempotency | undefined, change: number): void {
    if (!idempotency) return
    const count = (this.#unsettledKeys.get(idempotency.key) ?? 0) + change
    if (count > 0) this.#unsettledKeys.set(idempotency.key, count)
    else this.#unsettledKeys.delete(idempotency.key)
  }

  #enqueue(item: Waiting | Pause): void {
    if (this.#closed) throw new HcomdError('NOT_FOUND', 'the table was dropped')
    this.#queue.push(item)
    this.#draining ??= this.#drain()
  }

  async #drain(): Promise<void> {
    while (this.#queue.length > 0) {
      if (typeof this.#queue[0] === 'function') await (this.#queue.shift() as Pause)()
      else await this.#land(this.#nextGroup())
    }
    this.#draining = undefined
  }

  /** A retry waits for the group after its first try, whose key is then in the log or free again. */
  #nextGroup(): Waiting[] {
    const group: Waiting[] = []
    const keys = new Set<string | undefined>()
    for (let bytes = 0; bytes < GROUP_BYTES;) {
      const next = this.#queue[0]
      if (typeof next !== 'object' || (next.idempotency && keys.has(next.idempotency.key))) break
      this.#queue.shift()
      const { write, idempotency, resolve, reject } = next
      try {
        const earlier = idempotency && this.resultOf(idempotency)
        if (earlier === undefined) group.push(next)
        else resolve(earlier)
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
    let prepared: PreparedWrite[]
    try {
      prepared = await this.memory.prepare(group.map(({ write }) => write))
      await this.log.append(prepared.map((each, i) => ({ ...each, idempotency: group[i]!.idempotency })))
    } catch (error) {
      // Nothing has changed. One write that is refused must not fail the others.
      const isForAll = group.length === 1 || (error instanceof HcomdError && error.code === 'BUSY')
      if (isForAll) for (const { reject } of group) reject(error)
      else for (const waiting of group) await this.#land([waiting])
      return
    }
    try {
      for (const { change } of prepared) await this.memory.apply(change)
      this.log.applied()
    } catch (error) {
      endRank('a write that is in the journal could not be applied', error)
    }
    group.forEach(({ resolve }, i) => resolve(prepared[i]!.affected))
  }
}
