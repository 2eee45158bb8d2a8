import type { TableDefinition } from '../../schemas/tables.js'

type Lasting = Omit<TableDefinition, 'leaseMs'>

export function usualMinCopies(replicas = 1): number {
  return replicas >= 3 ? 2 : 1
}

/** What makes another table like this one. The compiler sees to it that no field is forgotten. */
export function definitionOf(table: Lasting): Lasting {
  const { dim, keyType, rows, dtype, durable, init, optimizer, ttlMs, maxRows, replicas } = table
  const minCopies = table.minCopies === usualMinCopies(replicas) ? undefined : table.minCopies
  const definition = {
    dim,
    keyType,
    rows,
    dtype,
    durable,
    init,
    optimizer,
    ttlMs,
    maxRows,
    replicas,
    minCopies,
  }
  return definition satisfies Record<keyof Lasting, unknown>
}
