// Pooling when a shard cannot be read from here: each owner pools its own keys, and sends a row for each bag.
import { newAnswer } from '../../base/addon/layout.js'
import type { Answers, Pooling, Read } from '../../base/addon/tables.js'
import { Caller } from '../../base/caller.js'
import { onAll } from '../../base/cluster/all-ranks.js'
import type { Cluster, DataMethod } from '../../base/cluster/cluster.js'
import { bytesOf, viewAs } from '../../contract/dtypes.js'
import { HcomdError } from '../../contract/errors.js'
import type { FoundRows } from './found-rows.js'
import { type TableCollection, localTable, shardOf } from './local-table.js'
import { type PreparedLookup, lookupOf } from './prepared-lookup.js'

/** The payload is the offsets, the weights and the keys. */
interface Question {
  id: string
  shard: number
  /** The asker's own, to abandon it by. */
  number: number
  mode: Pooling['mode']
  count: number
  offsetsBytes: number
  weightsBytes: number
}

/** Past this, the owners are asked one after another. */
const ANSWERS_AT_ONCE_BYTES = 256 << 20

export class BagShares {
  readonly #ask: DataMethod<Question, null>
  /** On the data link, so that it cannot overtake its question. */
  readonly #abandon: DataMethod<number, null>
  /** By rank, its questions that are being answered. */
  readonly #askers: Map<number, Caller>[]
  #lastNumber = 0

  constructor(
    private readonly cluster: Cluster,
    tables: TableCollection,
  ) {
    this.#askers = cluster.ranks.map(() => new Map<number, Caller>())
    this.#ask = cluster.dataMethod('table.pool', async (question: Question, payload, from) => {
      const { id, shard, number, mode, count, offsetsBytes, weightsBytes } = question
      const offsets = viewAs(Uint32Array, payload.subarray(0, offsetsBytes))
      const weights = viewAs(Float32Array, payload.subarray(offsetsBytes, offsetsBytes + weightsBytes))
      const keys = { count, bytes: payload.subarray(offsetsBytes + weightsBytes) }
      const caller = new Caller()
      const share = lookupOf(localTable(tables, id), { keys, pooling: { mode, offsets, weights }, caller })
      this.#askers[from]!.set(number, caller)
      const answer = await cluster.budget
        .during('replyBytesInFlight', payload.byteLength + share.rowsBytes, () => this.#poolOwn(shard, share))
        .finally(() => this.#askers[from]!.delete(number))
      return { result: null, payload: answer }
    })
    this.#abandon = cluster.dataMethod('table.abandon', (number: number, _, from) => {
      this.#askers[from]!.get(number)?.leave()
      return { result: null }
    })
    cluster.on('state', (rank, state) => {
      if (state === 'down') for (const asker of this.#askers[rank]!.values()) asker.leave()
    })
  }

  /** Gives the position of the first absent key. */
  async pool(lookup: PreparedLookup & Required<Read>, result: FoundRows): Promise<number | undefined> {
    const { table, keys } = lookup
    const all = [...table.primaries.keys()]
    const shares = (await table.reader.splitBags(lookup)).map((share) => lookupOf(table, share))
    const answerBytes = shares.map(({ rowsBytes }) => rowsBytes)
    const allBytes = answerBytes.reduce((sum, bytes) => sum + bytes)
    const atOnce = allBytes <= ANSWERS_AT_ONCE_BYTES
    result.hold.add(2 * keys.bytes.byteLength + (atOnce ? allBytes : Math.max(...answerBytes)))
    let firstMissing = Infinity
    for (const shards of atOnce ? [all] : all.map((shard) => [shard])) {
      const answers: Answers = []
      await onAll(shards, async (shard) => (answers[shard] = await this.#answerOf(shard, shares[shard]!)))
      const missing = await table.reader.mergeBags(lookup, result, answers, [shards[0]!, shards.at(-1)! + 1])
      firstMissing = Math.min(firstMissing, missing ?? Infinity)
    }
    return firstMissing < Infinity ? firstMissing : undefined
  }

  async #answerOf(shard: number, share: PreparedLookup): Promise<Uint8Array | undefined> {
    if (share.keys.count === 0) return undefined
    const rank = share.table.primaries[shard]!
    if (rank === this.cluster.rank) return this.#poolOwn(shard, share)
    const direct = this.cluster.linkTo(rank) === 'shm' ? await poolDirectly(share) : undefined
    return direct ?? this.#askOwner(rank, shard, share)
  }

  async #askOwner(
    rank: number,
    shard: number,
    { table, keys, pooling, caller }: PreparedLookup,
  ): Promise<Uint8Array> {
    const { mode, offsets, weights = new Float32Array() } = pooling!
    const number = ++this.#lastNumber
    const sizes = { count: keys.count, offsetsBytes: offsets.byteLength, weightsBytes: weights.byteLength }
    const payload = Buffer.concat([bytesOf(offsets), bytesOf(weights), keys.bytes])
    // If the rank is out of reach, it has stopped by itself.
    const abandon = () => void this.#abandon(rank, number).catch(() => {})
    try {
      const asking = this.#ask(rank, { id: table.id, shard, number, mode, ...sizes }, payload)
      return (await caller.whileWaiting(asking, abandon)).payload
    } catch (error) {
      if (error instanceof HcomdError && error.code === 'TIMEOUT') abandon()
      throw error
    }
  }

  /** Writes are held back only if they have spoilt a try already. */
  async #poolOwn(number: number, share: PreparedLookup): Promise<Uint8Array> {
    const shard = shardOf(share.table, number)
    const answer = (await poolDirectly(share)) ?? (await shard.betweenWrites(() => poolDirectly(share)))
    if (!answer) throw new Error('keys came to a rank that does not own them')
    return answer
  }
}

/** Undefined if the shard cannot be read from here, or changed meanwhile. */
async function poolDirectly(share: PreparedLookup): Promise<Uint8Array | undefined> {
  const answer = newAnswer(share.rowsBytes, share.keys.count)
  return Array.isArray(await share.table.reader.lookUp(share, answer)) ? undefined : answer.whole
}
