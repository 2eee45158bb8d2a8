import type { TableShape } from '../../base/addon/layout.js'
import type { TableDefinition } from '../../../schemas/tables.js'
import { invalid } from '../../contract/errors.js'
import { requireWithin } from '../../contract/limits.js'

/** A table's definition as the catalog stores it. */
export interface TableSpec extends TableShape {
  durable: boolean
}

export function specOf(definition: TableDefinition, worldSize: number): TableSpec {
  const { dim, keyType, rows, dtype = 'float32', durable = true } = definition
  if (keyType === 'index' && rows === undefined) throw invalid('an index table needs "rows"')
  if (keyType !== 'index' && rows !== undefined) {
    throw invalid(`rows is ${rows}, but only an index table takes it; a ${keyType} table grows by itself`)
  }
  const shardCount = worldSize
  requireWithin('rowsPerShard', Math.ceil((rows ?? 0) / shardCount), 'rows in each shard')
  return { dim, keyType, rows, dtype, durable, shardCount }
}

/** A table's placement: by shard, the rank that holds its one copy. */
export function primariesOf({ shardCount }: TableSpec, worldSize: number): number[] {
  return Array.from({ length: shardCount }, (_, shard) => shard % worldSize)
}
