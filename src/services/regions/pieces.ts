// The calls by which any rank reads and writes a part, a piece at a time, and the owner's answers to them.
import type { Budget } from '../../base/budget.js'
import type { Cluster, DataMethod, Method } from '../../base/cluster/cluster.js'
import type { RegionPart } from './part.js'

interface Piece {
  /** The region's. */
  id: string
  /** Of the part, as the stream's first call found it. */
  generation?: string
  offset: number
}

export class Pieces {
  readonly budget: Budget
  /** Keeps the part for a download, also past a drop, until `unpin` or the caller's loss. Gives its generation. */
  readonly pin: Method<{ id: string; download: string }, string>
  readonly unpin: (rank: number, download: string) => void
  readonly read: DataMethod<Piece & { length: number; download?: string }, null>
  /** Gives the part's generation. */
  readonly write: DataMethod<Piece, string>
  readonly #downloads = new Map<string, { part: RegionPart; reader: number }>()

  constructor(cluster: Cluster, partOf: (id: string, generation?: string) => RegionPart) {
    this.budget = cluster.budget
    this.pin = cluster.method('region.pin', ({ id, download }, reader) => {
      const part = partOf(id)
      part.pin()
      this.#downloads.set(download, { part, reader })
      return part.generation
    })
    this.unpin = cluster.notice('region.unpin', (download: string) => this.#unpin(download))
    this.read = cluster.dataMethod(
      'region.read',
      async ({ id, generation, download = '', offset, length }) => {
        const { memory } = this.#downloads.get(download)?.part ?? partOf(id, generation)
        return { result: null, payload: await memory.read(offset, length) }
      },
    )
    this.write = cluster.dataMethod('region.write', ({ id, generation, offset }, bytes, from) =>
      // A caller on this rank has counted them.
      this.budget.during('bodyBytesInFlight', from === cluster.rank ? 0 : bytes.byteLength, async () => {
        const part = partOf(id, generation)
        await part.awaitWriters(offset, bytes.byteLength)
        await part.memory.write(offset, bytes)
        return { result: part.generation }
      }),
    )
    cluster.on('state', (rank, state) => {
      if (state === 'up') return
      for (const [download, { reader }] of this.#downloads) if (reader === rank) this.#unpin(download)
    })
  }

  #unpin(download: string): void {
    void this.#downloads.get(download)?.part.unpin()
    this.#downloads.delete(download)
  }
}
