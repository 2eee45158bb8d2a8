import type { TableDefinition } from '../../schemas/tables.js'

type Lasting = Omit<TableDefinition, 'leaseMs'>

/** What makes another table like this one. The compiler sees to it that no field is forgotten. */
export function definitionOf(table: Lasting): Lasting {
  const { dim, keyType, rows, dtype, durable, init, optimizer, ttlMs, maxRows } = table
  const definition = { dim, keyType, rows, dtype, durable, init, optimizer, ttlMs, maxRows }
  return definition satisfies Record<keyof Lasting, unknown>
}
