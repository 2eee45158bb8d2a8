import type { KeyType, TableDtype } from '../contract/dtypes.js'

export interface TableDefinition {
  dim: number
  keyType: KeyType
  rows?: number
  dtype?: TableDtype
  durable?: boolean
  leaseMs?: number
}

export interface TableInfo extends TableDefinition {
  name: string
  id: string
  dtype: TableDtype
  rowCount: number
  bytes: number
}

export interface ClusterInfo {
  rank: number
  worldSize: number
  engine: string
  ranks: {
    rank: number
    url: string
    serverId: string
    link: string
    state: string
    memory?: { usedBytes: number; limitBytes: number }
  }[]
}
