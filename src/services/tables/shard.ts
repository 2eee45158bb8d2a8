// One copy of one shard of a table. Writes that arrive while one group is being logged form the next group.
//
// A turn may need several shards. It joins all their queues at once and starts when it heads them all, so every
// queue has the same order and none can wait for another in a circle.
import { randomBytes } from 'node:crypto'
import type { ShardMemory, Write } from '../../base/addon/shards.js'
import { type Idempotency, resultOf } from '../../base/idempotency/keys.js'
import type { WriteLog } from '../../base/storage/write-log.js'
import { HcomdError } from '../../contract/errors.js'
import { type Destination, type Landing, land } from './landing.js'

export interface ShardWrite {
  shard: Shard
  write: Write
}

interface Waiting {
  shards: Shard[]
  writes: ShardWrite[]
  idempotency?: Idempotency
  resolve: (affected: number[]) => void
  reject: (error: unknown) => void
}

/** Work that needs the shards to stand still. It never rejects. */
interface Pause {
  shards: Shard[]
  run: () => Promise<void>
}

const GROUP_BYTES = 16 << 20

export class Shard implements Destination {
  /** A scan's cursor is good only as long as this object lives, so it names it. */
  readonly generation = randomBytes(6).toString('hex')
  onLanded: Destination['onLanded']
  replicator: Destination['replicator']
  closed = false
  readonly #queue: (Waiting | Pause)[] = []
  /** How many writes under each key are queued or being logged. */
  readonly #unsettledKeys = new Map<string, number>()
  #busy = false

  constructor(
    readonly memory: ShardMemory,
    readonly log: WriteLog,
  ) {}

  /** One write for each of some shards, which land together. Gives what each affected; errors are as those of `land`. */
  static async write(writes: ShardWrite[], idempotency?: Idempotency): Promise<number[]> {
    const shards = writes.map(({ shard }) => shard)
    for (const shard of shards) shard.#countUnsettled(idempotency, 1)
    try {
      return await new Promise((resolve, reject) =>
        Shard.#enqueue({ shards, writes, idempotency, resolve, reject }),
      )
    } finally {
      for (const shard of shards) shard.#countUnsettled(idempotency, -1)
    }
  }

  /** Runs `work` after the writes that are queued at the shards, and holds back later ones until it has settled. */
  static betweenWrites<T>(shards: Shard[], work: () => Promise<T>): Promise<T> {
    const distinct = [...new Set(shards)]
    return new Promise((resolve, reject) =>
      Shard.#enqueue({ shards: distinct, run: () => work().then(resolve, reject) }),
    )
  }

  betweenWrites<T>(work: () => Promise<T>): Promise<T> {
    return Shard.betweenWrites([this], work)
  }

  /** What the write under this key gave, if it has landed. Throws CONFLICT if the key came with another. */
  resultOf(idempotency: Idempotency): number | undefined {
    return resultOf(this.log.keys, idempotency)
  }

  /** Whether any write under this key has landed, or still may. */
  knows(key: string): boolean {
    return this.#unsettledKeys.has(key) || this.log.keys.recordOf({ key, fingerprint: '' }) !== undefined
  }

  async close(): Promise<void> {
    const drained = this.betweenWrites(async () => {})
    this.closed = true
    await drained
    await this.log.close()
    await this.memory.release()
  }

  #countUnsettled(idempotency: Idempotency | undefined, change: number): void {
    if (!idempotency) return
    const count = (this.#unsettledKeys.get(idempotency.key) ?? 0) + change
    if (count > 0) this.#unsettledKeys.set(idempotency.key, count)
    else this.#unsettledKeys.delete(idempotency.key)
  }

  static #enqueue(turn: Waiting | Pause): void {
    if (turn.shards.some(({ closed }) => closed)) throw new HcomdError('NOT_FOUND', 'the table was dropped')
    for (const shard of turn.shards) shard.#queue.push(turn)
    void Shard.#start(turn)
  }

  static async #start(turn: Waiting | Pause | undefined): Promise<void> {
    if (!turn?.shards.every((shard) => !shard.#busy && shard.#queue[0] === turn)) return
    for (const shard of turn.shards) shard.#busy = true
    if ('run' in turn) {
      for (const shard of turn.shards) shard.#queue.shift()
      await turn.run()
    } else await landGroup(Shard.#takeGroup(turn))
    for (const shard of turn.shards) shard.#busy = false
    for (const shard of turn.shards) void Shard.#start(shard.#queue[0])
  }

  /** A retry waits for the group after its first try, whose key is then in the log or free again. */
  static #takeGroup(first: Waiting): Waiting[] {
    const taken = new Set(first.shards)
    const group: Waiting[] = []
    const keys = new Set<string | undefined>()
    for (let bytes = 0; bytes < GROUP_BYTES;) {
      const next = first.shards[0]!.#queue[0]
      if (!next || 'run' in next || (next.idempotency && keys.has(next.idempotency.key))) break
      if (!next.shards.every((shard) => taken.has(shard) && shard.#queue[0] === next)) break
      for (const shard of next.shards) shard.#queue.shift()
      group.push(next)
      keys.add(next.idempotency?.key)
      for (const { write } of next.writes) bytes += write.keys.bytes.byteLength + write.rows.byteLength
    }
    return group
  }
}

/** Settles each of them, and never rejects. */
async function landGroup(group: Waiting[]): Promise<void> {
  try {
    for (const shard of group[0]!.shards) shard.replicator?.requireWritable()
    // Each write, or what an earlier try of it gave.
    const plans = group.map(({ writes, idempotency }) =>
      writes.map(
        ({ shard, write }): Landing | number =>
          (idempotency && shard.resultOf(idempotency)) ?? { shard, write, idempotency },
      ),
    )
    const affected = await land(plans.flat().filter((plan) => typeof plan === 'object'))
    group.forEach(({ resolve }, at) =>
      resolve(plans[at]!.map((plan) => (typeof plan === 'number' ? plan : affected.get(plan)!))),
    )
  } catch (error) {
    if (error instanceof HcomdError && error.facts.outcome === 'unknown')
      return group.forEach(({ reject }) => reject(error))
    // Nothing has changed. One write that is refused must not fail the others, nor a retry that has landed.
    const isForAll = error instanceof HcomdError && error.code === 'BUSY'
    for (const waiting of group) {
      const { writes, idempotency, reject } = waiting
      const isRetry = idempotency && writes[0]!.shard.log.keys.recordOf(idempotency)
      if (group.length === 1 || (isForAll && !isRetry)) reject(error)
      else await landGroup([waiting])
    }
  }
}
