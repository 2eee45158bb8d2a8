// A durable shard's folder: it restores the shard, logs its writes, and decides when to checkpoint.
import { readdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'
import type { BaseLogger } from 'pino'
import type { Change, ShardMemory } from '../addon/shards.js'
import { type ShardIdentity, checkpointName, readCheckpoint, writeCheckpoint } from './checkpoint.js'
import { damaged, diskFull, isOutOfSpace } from './faults.js'
import { freeBytes } from './files.js'
import type { Journal } from './journal.js'
import type { LoggedWrite, WriteLog } from './write-log.js'

export interface StorageTotals {
  commits: number
  committedBytes: number
  checkpoints: number
  failedCheckpoints: number
}

export interface DurableLogOptions {
  folder: string
  identity: ShardIdentity
  memory: ShardMemory
  journal: Journal
  totals: StorageTotals
  log: BaseLogger
}

/** Under writes, a checkpoint is due once the journal is as large as the shard, and at least this. */
const BUSY_JOURNAL_BYTES = 16 << 20
/** After a pause in the writes, a quarter of the shard is enough. */
const IDLE_MS = 2000
const IDLE_SHARE = 1 / 4
const RETRY_MS = 10_000

export class DurableLog implements WriteLog {
  #appliedGroup: number
  /** The journal's `loggedBytes` as of the last group applied, and as of the checkpoint. */
  #appliedBytes = 0
  #checkpointedBytes = 0
  #checkpointing: Promise<void> | undefined
  #failedAt = -Infinity
  #idleTimer: NodeJS.Timeout | undefined
  readonly #closing = new AbortController()

  constructor(private readonly options: DurableLogOptions) {
    this.#appliedGroup = options.journal.lastGroup
  }

  /** Changes no file. `onProgress` gets what is being read and the share of it that is done. */
  async restore(wayOut: string, onProgress: (source: string, share: number) => void): Promise<void> {
    const { folder, identity, memory, journal } = this.options
    const { checkpoint, lastGroup } = journal
    const apply = async (change: Change) => {
      if (identity.shape.keyType !== 'index') await memory.prepare([change])
      await memory.apply(change)
    }
    if (checkpoint) {
      const path = join(folder, checkpointName(checkpoint.group))
      await memory.reserve(checkpoint.rowCount)
      let rows = 0
      for await (const piece of readCheckpoint(path, identity, checkpoint, (cause) =>
        damaged(path, cause, wayOut),
      )) {
        await apply({ kind: 'set', ...piece })
        onProgress('checkpoint', (rows += piece.keys.count) / checkpoint.rowCount)
      }
    }
    const first = checkpoint?.group ?? 0
    for (const { changes, group } of journal.replay()) {
      for (const change of changes) await apply(change)
      onProgress('journal', (group - first) / (lastGroup - first))
      // Small changes are applied inline, and heartbeats must go on.
      await nextTurn()
    }
  }

  get keys(): Journal {
    return this.options.journal
  }

  async append(writes: LoggedWrite[]): Promise<void> {
    const { journal, totals, identity } = this.options
    const before = journal.loggedBytes
    await journal.append(writes).catch((error: unknown) => {
      throw isOutOfSpace(error) ? diskFull(identity.rank) : error
    })
    totals.commits++
    totals.committedBytes += journal.loggedBytes - before
  }

  applied(): void {
    const { journal, memory } = this.options
    this.#appliedGroup = journal.lastGroup
    this.#appliedBytes = journal.loggedBytes
    this.#checkpointPast(Math.max(BUSY_JOURNAL_BYTES, memory.size.bytes))
    this.#idleTimer ??= setTimeout(
      () => this.#checkpointPast(memory.size.bytes * IDLE_SHARE),
      IDLE_MS,
    ).unref()
    this.#idleTimer.refresh()
  }

  async close(): Promise<void> {
    this.#closing.abort()
    clearTimeout(this.#idleTimer)
    await this.#checkpointing
    await this.options.journal.close()
  }

  #checkpointPast(journalBytes: number): void {
    if (this.#appliedBytes - this.#checkpointedBytes <= journalBytes) return
    if (this.#checkpointing || performance.now() - this.#failedAt < RETRY_MS) return
    const { totals, log, folder } = this.options
    this.#checkpointing = this.#checkpoint()
      .then(() => void totals.checkpoints++)
      .catch((error: unknown) => {
        if (this.#closing.signal.aborted) return
        totals.failedCheckpoints++
        this.#failedAt = performance.now()
        log.warn(
          { folder, reason: (error as Error).message },
          'a checkpoint failed; the journal keeps the writes',
        )
      })
      .finally(() => {
        this.#checkpointing = undefined
        if (!this.#closing.signal.aborted) this.#idleTimer?.refresh()
      })
  }

  async #checkpoint(): Promise<void> {
    const { folder, identity, memory, journal } = this.options
    const [group, bytes] = [this.#appliedGroup, this.#appliedBytes]
    await this.#removeUnusedFiles()
    // Filling the disk would fail writes that still fit.
    if ((await freeBytes(folder)) < memory.size.bytes) throw diskFull(identity.rank)
    await journal.adopt(await writeCheckpoint(folder, identity, memory, group, this.#closing.signal))
    this.#checkpointedBytes = bytes
    await this.#removeUnusedFiles()
    await journal.trim()
  }

  async #removeUnusedFiles(): Promise<void> {
    const { folder, journal } = this.options
    const used = journal.checkpoint && checkpointName(journal.checkpoint.group)
    for (const name of await readdir(folder)) {
      if (/^checkpoint-\d+\.safetensors(\.tmp)?$/.test(name) && name !== used) await rm(join(folder, name))
    }
  }
}
