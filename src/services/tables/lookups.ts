// Rows are copied straight from the shards that this rank can map. For the others it asks their owners.
import {
  type Answers,
  type Keys,
  type LookupStep,
  type Pooling,
  rowBytesOf,
} from '../../base/addon/tables.js'
import { onAll } from '../../base/cluster/all-ranks.js'
import type { Cluster, DataMethod } from '../../base/cluster/cluster.js'
import { dtypes } from '../../contract/dtypes.js'
import { HcomdError, invalid, quote } from '../../contract/errors.js'
import { limits, requireWithin } from '../../contract/limits.js'
import { type Arrays, offsetsOf, refuseOtherTensors, weightsOf } from './arrays.js'
import { FoundRows } from './found-rows.js'
import { keyTensorNames, keyText, keysOf } from './keys.js'
import { type LocalTable, type TableCollection, localTable, shardOf } from './local-table.js'
import type { ReplyBuffers } from './reply-buffers.js'

export interface LookupRequest extends Arrays {
  missing?: 'error' | 'zeros'
  pooling?: Pooling['mode']
}

/** How many more numbers the reply may print. Binary replies have none. */
export interface JsonBudget {
  values: number
}

export function jsonBudget(): JsonBudget {
  return { values: limits.jsonReplyValues }
}

async function poolingOf(request: LookupRequest, keyCount: number): Promise<Pooling> {
  const mode = request.pooling
  const offsets = offsetsOf(request)
  if (!mode) throw invalid('offsets and weights need "pooling": sum, mean or max')
  if (!offsets?.length)
    throw invalid('pooling needs offsets: where each bag starts, and last the number of keys')
  const weights = await weightsOf(request)
  if (weights && mode !== 'sum') throw invalid(`weights go with pooling "sum" only, not "${mode}"`)
  if (weights && weights.length !== keyCount) {
    throw invalid(`there are ${keyCount} keys and ${weights.length} weights; send one weight per key`)
  }
  return { mode, offsets, weights }
}

export function asksForPooling({ pooling, offsets, weights, tensors }: LookupRequest): boolean {
  return Boolean(pooling ?? offsets ?? weights ?? (tensors?.has('offsets') || tensors?.has('weights')))
}

function spend(budget: JsonBudget, values: number): void {
  budget.values -= values
  if (budget.values >= 0) return
  const detail = `a JSON reply holds at most ${limits.jsonReplyValues} numbers (jsonReplyValues); ask for fewer rows, or use a binary form`
  throw new HcomdError('TOO_LARGE', detail)
}

export class Lookups {
  readonly #ask: DataMethod<{ id: string; count: number }, null>

  constructor(
    private readonly cluster: Cluster,
    tables: TableCollection,
    private readonly buffers: ReplyBuffers,
  ) {
    this.#ask = cluster.dataMethod('table.lookup', async ({ id, count }, bytes) => {
      const table = localTable(tables, id)
      const rowBytes = rowBytesOf(table.spec)
      requireWithin('replyBytes', count * rowBytes, 'bytes of rows from one rank')
      const payload = await shardOf(table, cluster.rank).memory.answer({ count, bytes }, rowBytes)
      return { result: null, payload }
    })
  }

  /** `known` are owners' answers that the caller has already. */
  async run(
    table: LocalTable,
    request: LookupRequest,
    budget?: JsonBudget,
    known?: Answers,
  ): Promise<FoundRows> {
    const { keyType, dim } = table.spec
    const keys = keysOf(request, keyType)
    refuseOtherTensors(request, [...keyTensorNames(keyType), 'offsets', 'weights'])
    const pooling = asksForPooling(request) ? await poolingOf(request, keys.count) : undefined
    const dtype = pooling ? 'float32' : table.spec.dtype
    const rowCount = pooling ? pooling.offsets.length - 1 : keys.count
    requireWithin('replyBytes', rowCount * dim * dtypes[dtype].bytes, 'bytes of rows')
    if (budget) spend(budget, rowCount * dim)

    const foundCount = request.missing === 'zeros' ? keys.count : undefined
    const result = new FoundRows(this.buffers, dtype, rowCount, dim, foundCount)
    try {
      let step = table.reader.lookUp(keys, pooling, known, result.rows, result.found)
      if (step instanceof Promise) step = await step
      if (Array.isArray(step)) {
        const ranks = step
        // Capped, so that the largest lookup fits beside its own reply.
        const answerBytes = Math.min(keys.count * rowBytesOf(table.spec), limits.replyBytes / 2)
        step = await this.buffers.whileHolding(answerBytes, () =>
          this.#askOwners(table, keys, pooling, result, ranks, known),
        )
      }
      if (step === undefined || result.found) return result
      const key = keyText(keys, keyType, step)
      const named = keyType === 'string' ? quote(key) : key
      throw new HcomdError(
        'KEY_NOT_FOUND',
        `keys[${step}] is ${named}, which the table does not have; "missing": "zeros" takes absent keys as zeros`,
      )
    } catch (error) {
      result.release()
      throw error
    }
  }

  /** Each round asks at least one more rank, and an answer cannot go stale, so this ends. */
  async #askOwners(
    table: LocalTable,
    keys: Keys,
    pooling: Pooling | undefined,
    result: FoundRows,
    step: LookupStep,
    known: Answers = [],
  ): Promise<number | undefined> {
    const batches = await table.reader.splitByOwner(keys)
    const answers = [...known]
    while (Array.isArray(step)) {
      this.cluster.requireUp(step)
      await onAll(step, async (rank) => {
        const { count, bytes } = batches[rank]!.keys
        const { payload } = await this.#ask(rank, { id: table.id, count }, bytes)
        if (payload.byteLength !== count * (rowBytesOf(table.spec) + 1)) {
          throw new Error(`rank ${rank} answered ${count} keys with ${payload.byteLength} bytes`)
        }
        answers[rank] = payload
      })
      step = await table.reader.lookUp(keys, pooling, answers, result.rows, result.found)
    }
    return step
  }
}
