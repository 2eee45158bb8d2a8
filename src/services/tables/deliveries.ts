// Takes a write, split by shard, to its owners: one message to each, however many tables it has.
import { type BatchPlace, batchAt } from '../../base/addon/layout.js'
import type { Write } from '../../base/addon/shards.js'
import type { Hold } from '../../base/budget.js'
import { giveBuffer, takeBuffer } from '../../base/buffer-pool.js'
import type { Cluster, DataMethod } from '../../base/cluster/cluster.js'
import type { Idempotency } from '../../base/idempotency/keys.js'
import { type ErrorCode, HcomdError } from '../../contract/errors.js'
import { KeyInquiries } from './key-inquiries.js'
import { rehearse } from './landing.js'
import {
  type LocalTable,
  type ShardOf,
  type TableCollection,
  byOwner,
  localTable,
  shardOf,
} from './local-table.js'
import type { Owners } from './owners.js'
import { Shard } from './shard.js'
import { WriteGate } from './write-gate.js'

export interface WriteShare extends ShardOf {
  write: Write
}

export interface Delivery {
  /** One for every shard of every table, with or without keys. */
  shares: WriteShare[]
  idempotency?: Idempotency
  /** One shard might refuse its rows, which must not leave the others changed. */
  risky?: boolean
  hold: Hold
}

interface Terms {
  idempotency?: Idempotency
  /** Only refuse what the write would be refused for. */
  rehearsal?: boolean
}

interface Order extends Terms {
  shares: (Omit<Write, 'keys' | 'rows'> & { id: string; shard: number; place: BatchPlace })[]
}

/** After these the owner may or may not have applied its share, unless it says so. */
const UNCERTAIN: ErrorCode[] = ['RANK_UNAVAILABLE', 'TIMEOUT', 'INTERNAL']
/** The promises and objects of a write, however small. */
const OVERHEAD_BYTES = 4096

function bytesIn({ keys, rows }: Write): number {
  return keys.bytes.byteLength + rows.byteLength
}

export class Deliveries {
  readonly gate = new WriteGate()
  readonly #send: DataMethod<Order, number[]>
  readonly #inquiries: KeyInquiries

  constructor(
    private readonly cluster: Cluster,
    tables: TableCollection,
    private readonly owners: Owners,
  ) {
    this.#inquiries = new KeyInquiries(cluster, tables, owners)
    this.#send = cluster.dataMethod('table.write', (order: Order, payload) =>
      this.holding(payload.byteLength, async (hold) => {
        const shares = order.shares.map(({ id, shard, place, ...manner }) => ({
          table: localTable(tables, id),
          shard,
          write: { ...manner, ...batchAt(place, payload) },
        }))
        hold.add(ownerBytesOf(shares))
        return { result: await landHere(shares, order) }
      }),
    )
  }

  holding<T>(bytes: number, work: (hold: Hold) => Promise<T>): Promise<T> {
    return this.cluster.budget.during('queuedWriteBytes', OVERHEAD_BYTES + bytes, work)
  }

  /** For each shard of the tables, whether a write under the key has landed or still may; undefined if it did not say. */
  async knowledgeOf(tables: readonly LocalTable[], key: string): Promise<(boolean | undefined)[]> {
    const shards = tables.flatMap((table) => table.primaries.map((_, shard) => ({ table, shard })))
    const knowledge = await this.#inquiries.ask(shards, { key }, [])
    return shards.map((shard) => knowledge.get(shard)?.known)
  }

  /** Gives the sum of what the shares affected. Each rank's land together or not at all; with etcd, each shard's. */
  deliver(delivery: Delivery): Promise<number> {
    return this.gate.pass(() => this.#deliver(delivery))
  }

  async #deliver({ shares, idempotency, risky, hold }: Delivery): Promise<number> {
    const written = shares.filter(({ write }) => write.keys.count > 0)
    const owners = byOwner(written)
    hold.add(ownerBytesOf(owners.get(this.cluster.rank) ?? []))
    const knowledge = idempotency && (await this.#inquiries.ask(shares, idempotency, [...owners.keys()]))
    const results = written.flatMap((share) => knowledge?.get(share)?.result ?? [])
    const left = written.filter((share) => knowledge?.get(share)?.result === undefined)
    // Where a try may have landed unseen.
    const doubtful = new Set(left.filter((share) => knowledge && knowledge.get(share)?.known !== false))
    try {
      this.owners.requireReachable(left)
      for (const { table, shard } of left) {
        const refusal = table.drivers?.[shard]!.tooFewCopies()
        if (refusal) throw refusal
      }
      // With etcd, the shards of one rank may part before the write.
      if (risky && (left[0]?.table.drivers ? left.length : byOwner(left).size) > 1) {
        const call = (rank: number, own: WriteShare[]) =>
          this.#sendTo(rank, own, { idempotency, rehearsal: true })
        await this.owners.each(left, { call, mayRepeat: true })
      }
      await this.owners.each(left, {
        call: (rank, own) => this.#sendTo(rank, own, { idempotency }),
        mayRepeat: idempotency !== undefined,
        onDone(own, affected) {
          results.push(...affected)
          for (const share of own) doubtful.delete(share)
        },
        onError(own, { code, facts }) {
          if (UNCERTAIN.includes(code) && facts.outcome !== 'none')
            for (const share of own) doubtful.add(share)
        },
      })
    } catch (error) {
      throw HcomdError.from(error).with({
        outcome: doubtful.size > 0 ? 'unknown' : results.length > 0 ? 'partial' : 'none',
      })
    }
    return results.reduce((sum, affected) => sum + affected, 0)
  }

  async #sendTo(rank: number, shares: WriteShare[], terms: Terms): Promise<number[]> {
    if (rank === this.cluster.rank) return landHere(shares, terms)
    // So that this rank's own share is under way during the copy.
    await Promise.resolve()
    const buffer = takeBuffer(shares.reduce((sum, { write }) => sum + bytesIn(write), 0))
    let end = 0
    const packed = shares.map(({ table, shard, write }) => {
      const { keys, rows, ...manner } = write
      const place: BatchPlace = [end, keys.count, rows.byteLength, keys.bytes.byteLength]
      buffer.set(rows, end)
      buffer.set(keys.bytes, end + rows.byteLength)
      end += bytesIn(write)
      return { id: table.id, shard, place, ...manner }
    })
    const { result } = await this.#send(rank, { shares: packed, ...terms }, buffer.subarray(0, end))
    // After a failure the link may still be reading it.
    giveBuffer(buffer)
    return result
  }
}

/** The journal's record, and the rows that the writes result in. */
function ownerBytesOf(shares: WriteShare[]): number {
  return shares.reduce((sum, { table, shard, write }) => {
    const roomBytes = table.shards.get(shard)?.memory.roomBytesOf(write) ?? 0
    return sum + bytesIn(write) + Math.max(bytesIn(write), roomBytes)
  }, 0)
}

async function landHere(shares: WriteShare[], { idempotency, rehearsal }: Terms): Promise<number[]> {
  const writes = shares.map(({ table, shard, write }) => ({ shard: shardOf(table, shard), write }))
  if (!rehearsal) return Shard.write(writes, idempotency)
  // An earlier try that has landed meanwhile must not be added a second time, even for a check.
  const isNew = ({ shard }: (typeof writes)[number]) =>
    (idempotency && shard.resultOf(idempotency)) === undefined
  await Shard.betweenWrites(
    writes.map(({ shard }) => shard),
    () => rehearse(writes.filter(isNew)),
  )
  return []
}
