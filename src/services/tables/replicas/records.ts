// The shards' records in etcd, a key each.
import { type Etcd, type Stored, foreignValue } from '../../../base/etcd/etcd.js'
import type { Revised, ShardRecord } from '../../../base/replication/protocol.js'

function folderOf(id?: string): string {
  return id === undefined ? 'shards/' : `shards/${id}/`
}

function revisedOf(stored: Stored | undefined): Revised | undefined {
  if (!stored) return undefined
  try {
    return { record: JSON.parse(stored.value.toString()) as ShardRecord, revision: stored.revision }
  } catch {
    throw foreignValue("a shard's record")
  }
}

export class Records {
  constructor(private readonly etcd: Etcd) {}

  async read(id: string, shard: number): Promise<Revised | undefined> {
    return revisedOf(await this.etcd.get(folderOf(id) + shard))
  }

  /** Of one table, or of all, that have changed after the revision `since`. Gives a way to find each. */
  async readAll(id?: string, since?: number): Promise<(id: string, shard: number) => Revised | undefined> {
    const all = await this.etcd.list(folderOf(id), since)
    return (table, shard) => revisedOf(all.get(folderOf(table) + shard))
  }

  /** Revision 0 stands for no record. Gives what etcd has afterwards. */
  async swap(id: string, shard: number, { record, revision }: Revised): Promise<Revised | undefined> {
    return revisedOf(await this.etcd.swap(folderOf(id) + shard, revision, JSON.stringify(record)))
  }

  deleteAll(id: string): Promise<void> {
    return this.etcd.deleteAll(folderOf(id))
  }
}
