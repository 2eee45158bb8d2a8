// A snapshot that the cluster holds for this command.
import type { SnapshotInfo } from '../../../schemas/backups.js'
import { type Call, type Transport, jsonBody } from '../../client/transport.js'
import { limits } from '../../contract/limits.js'
import { SAFETENSORS_TYPE, decodeSafetensors } from '../../contract/safetensors.js'
import { Overlap } from './overlap.js'

const PAGES_AT_ONCE = 4

export interface Page {
  table: string
  rowCount: number
  /** A safetensors file. */
  bytes: Buffer
}

function decodePage(bytes: Buffer): Page {
  const { tensors, metadata } = decodeSafetensors(bytes)
  return { table: metadata.table!, rowCount: tensors.get('vectors')!.shape[0]!, bytes }
}

export class Snapshot {
  readonly #path: string
  readonly #released = new AbortController()
  readonly #renewals: NodeJS.Timeout

  private constructor(
    private readonly transport: Transport,
    readonly info: SnapshotInfo,
  ) {
    this.#path = `/v1/snapshots/${info.id}`
    const renewal: Call = {
      method: 'POST',
      path: `${this.#path}/renew`,
      repeat: 'safe',
      signal: this.#released.signal,
    }
    // If the snapshot is lost, the next page says so.
    this.#renewals = setInterval(
      () => void transport.done(renewal).catch(() => {}),
      limits.snapshotIdleMs / 10,
    )
  }

  /** One whose answer was lost is never renewed, and so goes by itself. */
  static async take(
    transport: Transport,
    tables: string[] | undefined,
    signal: AbortSignal,
  ): Promise<Snapshot> {
    const call: Call = {
      method: 'POST',
      path: '/v1/snapshots',
      body: jsonBody({ tables }),
      repeat: 'read',
      signal,
    }
    return new Snapshot(transport, await transport.json<SnapshotInfo>(call, 'id'))
  }

  /** The ranks take turns, so that none keeps copies of changed rows for long. Calls of `use` overlap. */
  eachPage(signal: AbortSignal, use: (page: Page) => Promise<void>): Promise<void> {
    const turns = this.info.ranks.map(({ rank, rowCount }) => ({
      rank,
      next: 0,
      rowsLeft: Promise.resolve(rowCount),
    }))
    return Overlap.run(PAGES_AT_ONCE, async (overlap) => {
      for (let turn = turns.shift(); turn; turn = turns.shift()) {
        const rowsLeft = await turn.rowsLeft
        if (rowsLeft <= 0) continue
        const path = `${this.#path}/ranks/${turn.rank}/pages/${turn.next++}`
        await overlap.begin(async () => {
          const call: Call = { method: 'GET', path, accept: SAFETENSORS_TYPE, repeat: 'read', signal }
          const page = this.transport.send(call, decodePage)
          turn.rowsLeft = page.then(
            ({ rowCount }) => rowsLeft - rowCount,
            () => 0,
          )
          await use(await page)
        })
        turns.push(turn)
      }
    })
  }

  /** If this fails, the ranks let go by themselves. */
  async release(): Promise<void> {
    clearInterval(this.#renewals)
    this.#released.abort()
    const signal = AbortSignal.timeout(limits.snapshotCutMs)
    await this.transport
      .done({ method: 'DELETE', path: this.#path, repeat: 'unsent', signal })
      .catch(() => {})
  }
}
