// A write or delete is checked whole, split by shard, and sent to each shard's owner as one message.
import { firstNotBelow } from '../../base/addon/floats.js'
import { type Batch, type BatchSizes, packBatch, unpackBatch } from '../../base/addon/layout.js'
import type { Write } from '../../base/addon/shards.js'
import type { Hold } from '../../base/budget.js'
import { combineFailures, onAll } from '../../base/cluster/all-ranks.js'
import type { Cluster, DataMethod } from '../../base/cluster/cluster.js'
import { type Idempotency, idempotencyOf } from '../../base/idempotency/keys.js'
import { type TableDtype, dtypes, viewAs } from '../../contract/dtypes.js'
import { type ErrorCode, HcomdError, type Outcome, invalid } from '../../contract/errors.js'
import { type Arrays, refuseOtherTensors, vectorsOf } from './arrays.js'
import { KeyInquiries, type Knowledge } from './key-inquiries.js'
import { keyTensorNames, keysOf } from './keys.js'
import { type LocalTable, type TableCollection, localTable, ownersOf, shardOf } from './local-table.js'

export interface WriteRequest extends Arrays {
  mode?: 'set' | 'add'
}

interface Order {
  id: string
  shard: number
  kind: Write['kind']
  idempotency?: Idempotency
  /** Only refuse what the write would be refused for. */
  rehearse?: boolean
}

/** After these the owner may or may not have applied its share. */
const UNCERTAIN: ErrorCode[] = ['RANK_UNAVAILABLE', 'TIMEOUT', 'INTERNAL']
/** Adding less than this in all to a finite value leaves it finite: half of what rounds the largest up. */
const HARMLESS_SUM: Record<TableDtype, number> = { float16: 8, bfloat16: 2 ** 118, float32: 2 ** 102 }
/** The promises and objects of a write, however small. */
const OVERHEAD_BYTES = 4096
/** Its sums, and the journal's record. */
const OWNER_COPIES = 2

function bytesIn({ keys, rows }: Batch): number {
  return keys.bytes.byteLength + rows.byteLength
}

/** Whether the add might overflow a row. Refuses values that are not finite. */
async function mightOverflow({ keys, rows }: Write, { dim, dtype }: LocalTable['spec']): Promise<boolean> {
  if ((await firstNotBelow(rows, HARMLESS_SUM[dtype] / keys.count)) === undefined) return false
  const at = await firstNotBelow(rows, Infinity)
  if (at === undefined) return true
  const value = viewAs(Float32Array, rows.subarray(at * 4, at * 4 + 4))[0]
  throw invalid(`vectors[${Math.floor(at / dim)}][${at % dim}] is ${value}; an add takes only finite values`)
}

export class Writes {
  readonly #send: DataMethod<Order & BatchSizes, number>
  readonly #inquiries: KeyInquiries

  constructor(
    private readonly cluster: Cluster,
    private readonly tables: TableCollection,
  ) {
    this.#inquiries = new KeyInquiries(cluster, tables)
    this.#send = cluster.dataMethod('table.write', (order: Order & BatchSizes, payload) =>
      this.#holding((1 + OWNER_COPIES) * payload.byteLength, async () => ({
        result: await this.#landHere(order, unpackBatch(order, payload)),
      })),
    )
  }

  write(table: LocalTable, request: WriteRequest, key?: string): Promise<number> {
    const { keyType, dim } = table.spec
    const kind = request.mode ?? 'set'
    const dtype = kind === 'add' ? 'float32' : table.spec.dtype
    const keys = keysOf(request, keyType)
    refuseOtherTensors(request, [...keyTensorNames(keyType), 'vectors'])
    return this.#holding(2 * keys.bytes.byteLength, async (hold) => {
      const rows = await vectorsOf(request, keys.count, dim, dtype, (values) =>
        hold.add(2 * values * dtypes[dtype].bytes),
      )
      return this.#distribute(table, { kind, keys, rows }, key, hold)
    })
  }

  delete(table: LocalTable, request: Arrays, key?: string): Promise<number> {
    const { keyType } = table.spec
    if (keyType === 'index') throw invalid('an index table keeps all its rows; write zeros instead')
    const keys = keysOf(request, keyType)
    refuseOtherTensors(request, keyTensorNames(keyType))
    return this.#holding(2 * keys.bytes.byteLength, (hold) =>
      this.#distribute(table, { kind: 'delete', keys, rows: new Uint8Array() }, key, hold),
    )
  }

  /** For a write that was refused before it reached any owner: an earlier try under its key may have. */
  async outcomeOfEarlierTries(table: LocalTable, key: string): Promise<Outcome> {
    const knowledge = await this.#inquiries.ask(table, { key }, [])
    return knowledge.every((each) => each?.known === false) ? 'none' : 'unknown'
  }

  /** On their way to the owners, keys and rows are each copied twice. */
  #holding<T>(bytes: number, work: (hold: Hold) => Promise<T>): Promise<T> {
    return this.cluster.budget.during('queuedWriteBytes', OVERHEAD_BYTES + bytes, work)
  }

  async #landHere({ id, shard: number, kind, idempotency, rehearse }: Order, batch: Batch): Promise<number> {
    const shard = shardOf(localTable(this.tables, id), number)
    const write = { kind, ...batch }
    if (!rehearse) return shard.write(write, idempotency)
    // An earlier try that has landed meanwhile must not be added a second time, even for a check.
    await shard.betweenWrites(
      async () => (idempotency && shard.resultOf(idempotency)) ?? shard.memory.prepare([write]),
    )
    return 0
  }

  async #sendTo(rank: number, order: Order, batch: Batch): Promise<number> {
    if (rank === this.cluster.rank) return this.#landHere(order, batch)
    const [sizes, payload] = packBatch(batch)
    return (await this.#send(rank, { ...order, ...sizes }, payload)).result
  }

  async #distribute(table: LocalTable, write: Write, key: string | undefined, hold: Hold): Promise<number> {
    const { kind, keys, rows } = write
    const risky = kind === 'add' && (await mightOverflow(write, table.spec))
    const batches = await table.reader.splitByShard(keys, rows)
    for (const shard of table.shards.keys()) hold.add(OWNER_COPIES * bytesIn(batches[shard]!))
    const written = [...batches.keys()].filter((shard) => batches[shard]!.keys.count > 0)
    const idempotency = idempotencyOf(key, () => [`${kind} ${keys.count} `, keys.bytes, rows])
    const send = (shard: number, rehearse?: boolean) =>
      this.#sendTo(
        table.primaries[shard]!,
        { id: table.id, shard, kind, idempotency, rehearse },
        batches[shard]!,
      )
    const knowledge: (Knowledge | undefined)[] = idempotency
      ? await this.#inquiries.ask(table, idempotency, written)
      : batches.map(() => ({ known: false }))
    const results = knowledge.map((each) => each?.result)
    const left = written.filter((shard) => results[shard] === undefined)
    const failures: unknown[] = []
    // Where an earlier try may have landed unseen.
    const doubtful = new Set(left.filter((shard) => knowledge[shard]?.known !== false))

    try {
      this.cluster.requireUp(ownersOf(table, left))
      // So that one shard's overflow does not leave the others changed.
      if (risky && left.length > 1) await onAll(left, (shard) => send(shard, true))
    } catch (error) {
      failures.push(error)
    }
    const landOn = async (shard: number) => {
      try {
        results[shard] = await send(shard)
        doubtful.delete(shard)
      } catch (error) {
        failures.push(error)
        if (UNCERTAIN.includes(HcomdError.from(error).code)) doubtful.add(shard)
      }
    }
    if (failures.length === 0) await Promise.all(left.map(landOn))
    if (failures.length === 0)
      return kind === 'delete' ? written.reduce((sum, shard) => sum + results[shard]!, 0) : keys.count
    const anyLanded = written.some((shard) => results[shard] !== undefined)
    throw combineFailures(failures).with({
      outcome: doubtful.size > 0 ? 'unknown' : anyLanded ? 'partial' : 'none',
    })
  }
}
