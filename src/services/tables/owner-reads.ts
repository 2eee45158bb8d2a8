// Reads of shards that this rank cannot map. Each owner gets one message for all its shares of a lookup, and
// answers with their rows or, for a pooled one, with a partial result for each bag.
import { type Keys, UNAVAILABLE_KEY, valueBytesOf } from '../../base/addon/layout.js'
import { type Manner, type Missing, type Read, lookUp } from '../../base/addon/lookups.js'
import { freePayload } from '../../base/addon/memory.js'
import { answerLookups } from '../../base/addon/shards.js'
import type { Pooling } from '../../base/addon/tables.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import { bytesOf, viewAs } from '../../contract/dtypes.js'
import type { HcomdError } from '../../contract/errors.js'
import { requireWithin } from '../../contract/limits.js'
import {
  type LocalTable,
  type ShardOf,
  type TableCollection,
  isLost,
  localTable,
  shardOf,
} from './local-table.js'
import type { Owners } from './owners.js'
import { type StoppableMethod, stoppableMethod } from './stoppable-method.js'
import { Shard } from './shard.js'

/** One shard's keys of a read. */
export interface Share extends Read, ShardOf {
  table: LocalTable
  /** See `newAnswer`. */
  answer?: Uint8Array
  /** The peer's reply that `answer` lies in. */
  payload?: Uint8Array
}

/** The payload has each share's offsets, weights and keys. */
interface Question {
  shares: { id: string; shard: number; count: number; mode?: Pooling['mode']; bytes: number[] }[]
  missing: Missing
  allowsLost: boolean
}

const NO_BYTES = new Uint8Array()

export function answerBytesOf({ table, keys, pooling }: Share): number {
  const rowsBytes = pooling
    ? (pooling.offsets.length - 1) * table.spec.dim * 4
    : keys.count * valueBytesOf(table.spec)
  return rowsBytes + keys.count
}

/** Gives each share its part of one buffer, aligned. */
function placeAnswers(shares: Share[], given?: Uint8Array): Uint8Array {
  const sizes = shares.map(answerBytesOf)
  const total = sizes.reduce((sum, bytes) => sum + Math.ceil(bytes / 8) * 8, 0)
  const buffer = given ?? Buffer.allocUnsafe(total)
  if (buffer.byteLength !== total)
    throw new Error(`an owner answered with ${buffer.byteLength} bytes, not ${total}`)
  let at = 0
  shares.forEach((share, i) => {
    share.answer = buffer.subarray(at, at + sizes[i]!)
    at += Math.ceil(sizes[i]! / 8) * 8
  })
  return buffer
}

/** Of shares that were answered together, once nothing reads any of them. */
export function discardAnswers(shares: Share[]): void {
  for (const share of shares) {
    if (share.payload) freePayload(share.payload)
    share.answer = share.payload = undefined
  }
}

function markUnavailable({ answer, keys }: Share): void {
  answer!.fill(0).fill(UNAVAILABLE_KEY, answer!.length - keys.count)
}

/** Gives the shares whose shards could not be read from here, or changed meanwhile. */
async function poolDirectly(shares: Share[], manner: Manner): Promise<Share[]> {
  const reads = shares.map(({ table, keys, pooling, answer }) => {
    const foundAt = answer!.length - keys.count
    return {
      table,
      keys,
      pooling,
      stride: table.spec.dim,
      rows: answer!.subarray(0, foundAt),
      found: answer!.subarray(foundAt),
    }
  })
  const steps = await lookUp(reads, manner)
  return shares.filter((_, at) => Array.isArray(steps[at]))
}

/** On their owner. Gives whether any was lost. */
async function answerOwn(all: Share[], manner: Manner, allowsLost: boolean): Promise<boolean> {
  const isLeftOut = ({ table, shard }: Share) => allowsLost && isLost(table, shard)
  all.filter(isLeftOut).forEach(markUnavailable)
  const shares = all.filter((share) => !isLeftOut(share))
  const shards = shares.map(({ table, shard }) => shardOf(table, shard))
  if (!shares[0]?.pooling) {
    const itemsAt = (at: number) => [{ keys: shares[at]!.keys, answer: shares[at]!.answer! }]
    await answerLookups(shards.map(({ memory }, at) => ({ memory, items: itemsAt(at) })))
  } else {
    // Writes are held back only where they have spoilt a try already.
    const spoilt = await poolDirectly(shares, manner)
    const held = spoilt.map(({ table, shard }) => shardOf(table, shard))
    const [unread] =
      held.length > 0 ? await Shard.betweenWrites(held, () => poolDirectly(spoilt, manner)) : []
    if (unread)
      throw (
        unread.table.drivers?.[unread.shard]!.notServed() ??
        new Error('keys came to a rank that does not own them')
      )
  }
  return shares.length < all.length
}

function partsOf({ keys, pooling }: { keys: Keys; pooling?: Pooling }): Uint8Array[] {
  return [pooling?.offsets, pooling?.weights, keys.bytes].map((array) => (array ? bytesOf(array) : NO_BYTES))
}

export class OwnerReads {
  readonly #ask: StoppableMethod<Question, { anyLost: boolean }>

  constructor(
    private readonly cluster: Cluster,
    tables: TableCollection,
    private readonly owners: Owners,
  ) {
    this.#ask = stoppableMethod(cluster, 'table.read', (question: Question, payload, caller) => {
      let at = 0
      const shares = question.shares.map(({ id, shard, count, mode, bytes }): Share => {
        const [offsets, weights, keys] = bytes.map((length) => payload.subarray(at, (at += length)))
        const pooling = mode && {
          mode,
          offsets: viewAs(Uint32Array, offsets!),
          weights: viewAs(Float32Array, weights!),
        }
        return { table: localTable(tables, id), shard, keys: { count, bytes: keys! }, pooling }
      })
      const bytes = shares.reduce((sum, share) => sum + answerBytesOf(share), 0)
      requireWithin('replyBytesInFlight', bytes, 'bytes of rows from one rank')
      return cluster.budget.during('replyBytesInFlight', payload.byteLength + bytes, async () => {
        const answers = placeAnswers(shares)
        const anyLost = await answerOwn(shares, { missing: question.missing, caller }, question.allowsLost)
        return { result: { anyLost }, payload: answers }
      })
    })
  }

  /** Gives each share its `answer`. With `unavailableRanks`, an owner that cannot serve is added to it, and is no error. */
  async answer(shares: Share[], manner: Manner, unavailableRanks?: Set<number>): Promise<void> {
    const asked = shares.filter(({ keys }) => keys.count > 0)
    if (!unavailableRanks) this.owners.requireReachable(asked)
    const call = async (rank: number, own: Share[]) => {
      if (await this.#answerFrom(rank, own, manner, unavailableRanks !== undefined))
        unavailableRanks!.add(rank)
    }
    const giveUp = (rank: number, own: Share[], error: HcomdError) => {
      if (!unavailableRanks || !error.isUnanswered) throw error
      placeAnswers(own)
      own.forEach(markUnavailable)
      unavailableRanks.add(rank)
    }
    await this.owners.each(asked, { call, mayRepeat: true, giveUp })
  }

  async #answerFrom(rank: number, shares: Share[], manner: Manner, allowsLost: boolean): Promise<boolean> {
    const link = this.cluster.linkTo(rank)
    if (link === 'self' || (link === 'shm' && shares[0]!.pooling)) {
      placeAnswers(shares)
      if (link === 'self') return answerOwn(shares, manner, allowsLost)
      shares = await poolDirectly(shares, manner)
      if (shares.length === 0) return false
    }
    const parts = shares.map(partsOf)
    const question = {
      shares: shares.map(({ table, shard, keys, pooling }, at) => ({
        id: table.id,
        shard,
        count: keys.count,
        mode: pooling?.mode,
        bytes: parts[at]!.map(({ byteLength }) => byteLength),
      })),
      missing: manner.missing,
      allowsLost,
    }
    const { result, payload } = await this.#ask(rank, question, Buffer.concat(parts.flat()), manner.caller)
    placeAnswers(shares, payload)
    shares[0]!.payload = payload
    return result.anyLost
  }
}
