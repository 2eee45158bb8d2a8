// A write or delete is checked whole, split by owner, and sent to each owner as one message.
import { createHash } from 'node:crypto'
import type { Write } from '../../base/addon/shards.js'
import { combineFailures } from '../../base/cluster/all-ranks.js'
import type { Cluster, DataMethod, Method } from '../../base/cluster/cluster.js'
import { type ErrorCode, HcomdError, type Outcome, invalid } from '../../contract/errors.js'
import type { Idempotency } from '../../base/storage/write-log.js'
import { type Arrays, refuseOtherTensors, vectorsOf } from './arrays.js'
import { keyTensorNames, keysOf } from './keys.js'
import { type LocalTable, type TableCollection, localTable, shardOf } from './local-table.js'

export interface WriteRequest extends Arrays {
  mode?: 'set' | 'add'
}

/** The payload is the rows, then the keys. */
interface ShardWrite {
  id: string
  kind: Write['kind']
  count: number
  rowsBytes: number
  idempotency?: Idempotency
}

/** After these the owner may or may not have applied its share. */
const UNCERTAIN: ErrorCode[] = ['RANK_UNAVAILABLE', 'TIMEOUT', 'INTERNAL']

function fingerprintOf({ kind, keys, rows }: Write): string {
  return createHash('sha256')
    .update(`${kind} ${keys.count} `)
    .update(keys.bytes)
    .update(rows)
    .digest('base64')
}

function outcomeOf(failures: unknown[], anyLanded: boolean): Outcome {
  if (failures.some((failure) => UNCERTAIN.includes(HcomdError.from(failure).code))) return 'unknown'
  return anyLanded ? 'partial' : 'none'
}

export class Writes {
  readonly #send: DataMethod<ShardWrite, number>
  readonly #hasLanded: Method<{ id: string; idempotency: Idempotency }, boolean>

  constructor(
    private readonly cluster: Cluster,
    tables: TableCollection,
  ) {
    this.#send = cluster.dataMethod(
      'table.write',
      async ({ id, kind, count, rowsBytes, idempotency }, payload) => {
        const write = {
          kind,
          rows: payload.subarray(0, rowsBytes),
          keys: { count, bytes: payload.subarray(rowsBytes) },
        }
        return { result: await shardOf(localTable(tables, id), cluster.rank).write(write, idempotency) }
      },
    )
    this.#hasLanded = cluster.method(
      'table.hasLanded',
      ({ id, idempotency }) => localTable(tables, id).shard?.hasLanded(idempotency) ?? false,
    )
  }

  async write(table: LocalTable, request: WriteRequest, idempotencyKey?: string): Promise<number> {
    const { keyType, dim, dtype } = table.spec
    const kind = request.mode ?? 'set'
    const keys = keysOf(request, keyType)
    refuseOtherTensors(request, [...keyTensorNames(keyType), 'vectors'])
    const rows = await vectorsOf(request, keys.count, dim, kind === 'add' ? 'float32' : dtype)
    await this.#distribute(table, { kind, keys, rows }, idempotencyKey)
    return keys.count
  }

  delete(table: LocalTable, request: Arrays): Promise<number> {
    const { keyType } = table.spec
    if (keyType === 'index') throw invalid('an index table keeps all its rows; write zeros instead')
    const keys = keysOf(request, keyType)
    refuseOtherTensors(request, keyTensorNames(keyType))
    return this.#distribute(table, { kind: 'delete', keys, rows: new Uint8Array() })
  }

  async #distribute(table: LocalTable, write: Write, key?: string): Promise<number> {
    const batches = await table.reader.splitByOwner(write.keys, write.rows)
    const idempotency = key === undefined ? undefined : { key, fingerprint: fingerprintOf(write) }
    const landed = idempotency ? await this.#ranksThatHave(table.id, idempotency) : []
    const owners = this.cluster.ranks.filter(
      (rank) => batches[rank]!.keys.count > 0 && !landed.includes(rank),
    )
    try {
      this.cluster.requireUp(owners)
    } catch (error) {
      throw HcomdError.from(error).with({ outcome: landed.length > 0 ? 'partial' : 'none' })
    }

    const results = await Promise.allSettled(
      owners.map(async (rank) => {
        const { keys, rows } = batches[rank]!
        const { kind } = write
        if (rank === this.cluster.rank) return shardOf(table, rank).write({ kind, keys, rows }, idempotency)
        const request = { id: table.id, kind, count: keys.count, rowsBytes: rows.byteLength, idempotency }
        return (await this.#send(rank, request, Buffer.concat([rows, keys.bytes]))).result
      }),
    )
    const failures = results.flatMap((result) =>
      result.status === 'rejected' ? [result.reason as unknown] : [],
    )
    if (failures.length > 0) {
      const anyLanded = landed.length > 0 || failures.length < results.length
      throw combineFailures(failures).with({ outcome: outcomeOf(failures, anyLanded) })
    }
    return results.reduce((sum, result) => sum + (result as PromiseFulfilledResult<number>).value, 0)
  }

  /**
   * Another body under the same key may have gone to other shards, so all are asked before any is changed.
   * One that cannot be asked matters only if this write needs it.
   */
  async #ranksThatHave(id: string, idempotency: Idempotency): Promise<number[]> {
    const { ranks } = this.cluster
    const answers = await Promise.all(
      ranks.map((rank) =>
        this.#hasLanded(rank, { id, idempotency }).catch((error: HcomdError) => {
          if (error.code !== 'RANK_UNAVAILABLE') throw error
        }),
      ),
    )
    return ranks.filter((rank) => answers[rank])
  }
}
