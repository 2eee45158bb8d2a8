// What GET says of tables: their definitions, and their shards as the owners see them.
import type { TableInfo } from '../../../schemas/tables.js'
import type { ShardSize } from '../../base/addon/shards.js'
import type { Entry } from '../../base/catalog/catalog.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import { type TableSpec, primariesOf } from './definition.js'
import type { TableCollection } from './local-table.js'

export class Descriptions {
  readonly #sizes: Method<string[], Record<number, ShardSize>[]>

  constructor(
    private readonly cluster: Cluster,
    tables: TableCollection,
  ) {
    this.#sizes = cluster.method('table.sizes', (ids: string[]) =>
      ids.map((id) =>
        Object.fromEntries(
          Array.from(tables.partOf(id)?.shards ?? [], ([number, { memory }]) => [number, memory.size]),
        ),
      ),
    )
  }

  async shardsOf(tables: { id: string; spec: TableSpec }[]): Promise<TableInfo['shards'][]> {
    const ids = tables.map(({ id }) => id)
    const sizesByRank = await Promise.all(
      this.cluster.ranks.map((rank) => this.#sizes(rank, ids).catch(() => undefined)),
    )
    return tables.map(({ spec }, table) =>
      primariesOf(spec, this.cluster.worldSize).map((rank, shard) => {
        const sizes = sizesByRank[rank]
        const size = sizes?.[table]?.[shard]
        return size ? { rank, state: 'up', ...size } : { rank, state: sizes ? 'lost' : 'unavailable' }
      }),
    )
  }

  async one(entry: Entry<TableSpec>): Promise<TableInfo> {
    return (await this.all([entry]))[0]!
  }

  async all(entries: Entry<TableSpec>[]): Promise<TableInfo[]> {
    return (await this.shardsOf(entries)).map((shards, at) => {
      const { name, id, spec, leaseMs } = entries[at]!
      const { dim, keyType, rows, dtype, durable, init, optimizer, ttlMs, maxRows } = spec
      const definition = { dim, keyType, rows, dtype, durable, init, optimizer, ttlMs, maxRows, leaseMs }
      const whole = shards.every(({ state }) => state === 'up')
      const total = (field: keyof ShardSize) =>
        whole ? shards.reduce((sum, shard) => sum + shard[field]!, 0) : undefined
      return { name, id, ...definition, rowCount: total('rowCount'), bytes: total('bytes'), shards }
    })
  }
}
