// Rows are copied straight from the shards that this rank can map. For the others it asks their owners.
import { keyText, newAnswer, vectorBytesOf } from '../../base/addon/layout.js'
import type { Answers, LookupStep } from '../../base/addon/tables.js'
import { onAll } from '../../base/cluster/all-ranks.js'
import type { Cluster, DataMethod } from '../../base/cluster/cluster.js'
import { HcomdError, quote } from '../../contract/errors.js'
import { requireWithin } from '../../contract/limits.js'
import { BagShares } from './bag-shares.js'
import { FoundRows } from './found-rows.js'
import { type TableCollection, localTable, ownersOf, shardOf } from './local-table.js'
import type { PreparedLookup } from './prepared-lookup.js'

function keyNotFound({ table, keys }: PreparedLookup, position: number): HcomdError {
  const key = keyText(keys, table.spec.keyType, position)
  const named = table.spec.keyType === 'string' ? quote(key) : key
  return new HcomdError(
    'KEY_NOT_FOUND',
    `keys[${position}] is ${named}, which the table does not have; "missing": "zeros" takes absent keys as zeros`,
  )
}

export class Lookups {
  readonly #ask: DataMethod<{ id: string; shard: number; count: number }, null>
  readonly #bagShares: BagShares

  constructor(
    private readonly cluster: Cluster,
    tables: TableCollection,
  ) {
    this.#bagShares = new BagShares(cluster, tables)
    this.#ask = cluster.dataMethod('table.lookup', ({ id, shard, count }, bytes, from) => {
      const table = localTable(tables, id)
      const rowsBytes = count * vectorBytesOf(table.spec)
      requireWithin('replyBytes', rowsBytes, 'bytes of rows from one rank')
      return cluster.budget.during('replyBytesInFlight', from === cluster.rank ? 0 : rowsBytes, async () => {
        const { whole } = newAnswer(rowsBytes, count)
        await shardOf(table, shard).memory.answer({ count, bytes }, whole)
        return { result: null, payload: whole }
      })
    })
  }

  /** `known` are owners' answers that the caller has already. */
  async run(lookup: PreparedLookup, known?: Answers): Promise<FoundRows> {
    const result = new FoundRows(this.cluster.budget, lookup)
    try {
      let step = lookup.table.reader.lookUp(lookup, result, known)
      if (step instanceof Promise) step = await step
      if (Array.isArray(step)) {
        const { pooling } = lookup
        const heldBytes = result.hold.bytes
        this.cluster.requireUp(ownersOf(lookup.table, step))
        step = await (pooling
          ? this.#bagShares.pool({ ...lookup, pooling }, result)
          : this.#askOwners(lookup, result, step, known))
        result.hold.resize(heldBytes)
      }
      if (step === undefined || lookup.marksFound) return result
      throw keyNotFound(lookup, step)
    } catch (error) {
      result.release()
      throw error
    }
  }

  /** Each round asks at least for one more shard, and an answer cannot go stale, so this ends. */
  async #askOwners(
    lookup: PreparedLookup,
    result: FoundRows,
    step: LookupStep,
    known: Answers = [],
  ): Promise<number | undefined> {
    const { table, keys } = lookup
    const vectorBytes = vectorBytesOf(table.spec)
    result.hold.add(keys.bytes.byteLength + lookup.rowsBytes)
    const batches = await table.reader.splitByShard(keys)
    const answers = [...known]
    while (Array.isArray(step)) {
      this.cluster.requireUp(ownersOf(lookup.table, step))
      await onAll(step, async (shard) => {
        const { count, bytes } = batches[shard]!.keys
        const { payload } = await this.#ask(table.primaries[shard]!, { id: table.id, shard, count }, bytes)
        if (payload.byteLength !== count * (vectorBytes + 1)) {
          throw new Error(
            `the owner of shard ${shard} answered ${count} keys with ${payload.byteLength} bytes`,
          )
        }
        answers[shard] = payload
      })
      step = await table.reader.lookUp(lookup, result, answers)
    }
    return step
  }
}
