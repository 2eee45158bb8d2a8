// Keeps the journal short, and writers out of the room that checkpoints need. A pass seals the journal, checkpoints
// the shards that have much in it, copies the others' few entries forward, and deletes what it sealed.
import { setTimeout as sleep } from 'node:timers/promises'
import type { BaseLogger } from 'pino'
import { HcomdError } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { diskFull } from './faults.js'
import type { Entry } from './frames.js'
import type { Journal } from './journal.js'
import type { Manifest } from './manifest.js'
import type { StoredCopy } from './stored-copy.js'

export interface CompactorOptions {
  path: string
  rank: number
  journal: Journal
  manifest: Manifest
  /** By number. */
  copies: ReadonlyMap<number, StoredCopy>
  freeBytes: () => number
  /** Before a pass changes anything. */
  beginChanging: () => Promise<void>
  totals: { checkpoints: number; failedCheckpoints: number }
  log: BaseLogger
}

/** Each is a share of the shards' size. The journal's most, beside journalSlackBytes: */
const JOURNAL_SHARE = 0.9
/** What a pass would free, past which one is due once writes pause: */
const IDLE_SHARE = 1 / 4
/** What a checkpoint would free, past which a shard gets one: */
const CHECKPOINT_SHARE = 1 / 8
/** A pass is due at this much of the journal's most. The rest is for the writes that come meanwhile. */
const DUE_AT = 2 / 3
const IDLE_MS = 2000
/** Idempotency keys expire without any write. */
const REVIEW_MS = 60_000
const RETRY_MS = 500
const POLL_MS = 50
/** Before a disk counts as full: it may be another rank's checkpoint that has the room. */
const FULL_AFTER_MS = 3000
/** For the manifest, and the file system's own needs. */
export const MARGIN_BYTES = 1 << 20
const COPY_FRAME_BYTES = 4 << 20

interface Pass {
  /** The journal's weight when it began, and how much may be added before it ends. */
  startWeight: number
  room: number
  plannedBytes: number
  writtenBytes: number
  /** Of the checkpoint that is being written. */
  draftBytes: number
}

function staleBytesOf({ checkpointBytes, wantedBytes }: StoredCopy): number {
  return Math.max(0, checkpointBytes - wantedBytes)
}

/** Whether a pass leaves its entries in the journal. A lost shard's stay, for its folder may come back. */
function isCopiedForward(copy: StoredCopy): boolean {
  if (!copy.loaded) return true
  return !copy.lacksTimes && copy.loggedBytes + staleBytesOf(copy) <= copy.wantedBytes * CHECKPOINT_SHARE
}

export class Compactor {
  #pass: Pass | undefined
  #passEnded: Promise<void> = Promise.resolve()
  #failedAt = -Infinity
  /** Copies that found the disk full at their last try, and so are refused without waiting. */
  readonly #refused = new Set<number>()
  #idleTimer: NodeJS.Timeout | undefined
  /** Wakes `admit` when a pass has got further. */
  #onStep: (() => void) | undefined

  constructor(private readonly options: CompactorOptions) {}

  start(): void {
    setInterval(() => void this.tidy(), REVIEW_MS).unref()
    this.#idleTimer = setTimeout(() => void this.tidy(), IDLE_MS).unref()
  }

  /** Resolves when the entries may be journalled. Throws DISK_FULL, or BUSY if the disk is too slow. */
  async admit(entries: Pick<Entry, 'copy' | 'bytes'>[]): Promise<void> {
    const { journal, rank } = this.options
    const bytes = entries.reduce((sum, entry) => sum + entry.bytes, 0)
    this.#idleTimer?.refresh()
    const deadline = performance.now() + limits.syncMs
    let fullAt = performance.now() + FULL_AFTER_MS
    for (let lastWeight = journal.weight; performance.now() < deadline;) {
      // Once in the journal, and once more in a checkpoint.
      const spare = this.#spareBytes(entries) - 2 * bytes
      const { weight } = journal
      const most = Math.min(this.#mostWeight(), weight + spare)
      if (weight >= most * DUE_AT && weight > this.#keptWeight()) this.#begin(most - weight)
      if (spare >= 0 && weight <= this.#allowedWeight(most))
        return entries.forEach(({ copy }) => this.#refused.delete(copy))

      if (weight < lastWeight) fullAt = performance.now() + FULL_AFTER_MS
      lastWeight = weight
      const hasWaited = !this.#pass && performance.now() > fullAt
      if (spare < 0 && (hasWaited || entries.some(({ copy }) => this.#refused.has(copy)))) {
        for (const { copy } of entries) this.#refused.add(copy)
        throw diskFull(rank)
      }
      await Promise.race([new Promise<void>((resolve) => (this.#onStep = resolve)), sleep(POLL_MS)])
    }
    throw new HcomdError(
      'BUSY',
      `the disk of rank ${rank} is not keeping up with its writes; see its log, and retry`,
    )
  }

  /** Runs a pass if that would free much. Never rejects. */
  async tidy(): Promise<void> {
    await this.#passEnded
    let freed = this.options.journal.weight
    let size = 0
    let lacksTimes = false
    for (const copy of this.options.copies.values()) {
      copy.measure()
      lacksTimes ||= copy.lacksTimes
      freed += copy.loaded ? staleBytesOf(copy) : -copy.loggedBytes
      size += copy.loaded ? copy.wantedBytes : 0
    }
    if (lacksTimes || freed > size * IDLE_SHARE) this.#begin(this.#mostWeight() * (1 - DUE_AT))
    await this.#passEnded
  }

  #keptWeight(): number {
    let weight = 0
    for (const copy of this.options.copies.values()) weight += isCopiedForward(copy) ? copy.loggedBytes : 0
    return weight
  }

  #mostWeight(): number {
    let most = limits.journalSlackBytes
    for (const { loaded, wantedBytes, loggedBytes } of this.options.copies.values())
      most += loaded ? wantedBytes * JOURNAL_SHARE : loggedBytes / DUE_AT
    return most
  }

  /** In a pass, writers get their room as it goes on, so that they are slowed and not stopped. */
  #allowedWeight(most: number): number {
    if (!this.#pass) return most
    const { startWeight, room, writtenBytes, plannedBytes } = this.#pass
    return startWeight + (room * (1 + 3 * Math.min(1, writtenBytes / Math.max(1, plannedBytes)))) / 4
  }

  /** What is free beside the room that a pass needs. A shard that gets entries keeps room for a checkpoint. */
  #spareBytes(entries: Pick<Entry, 'copy'>[]): number {
    let growth = 0
    let largestReplaced = 0
    for (const [number, each] of this.options.copies) {
      const { loggedBytes, wantedBytes, checkpointBytes } = each
      if (isCopiedForward(each) && !entries.some(({ copy }) => copy === number)) {
        growth += loggedBytes
      } else {
        growth += Math.max(0, wantedBytes - checkpointBytes)
        largestReplaced = Math.max(largestReplaced, Math.min(wantedBytes, checkpointBytes))
      }
    }
    const needed = Math.max(0, growth + largestReplaced - (this.#pass?.draftBytes ?? 0))
    return this.options.freeBytes() - needed - MARGIN_BYTES
  }

  #begin(room: number): void {
    if (this.#pass || performance.now() < this.#failedAt + RETRY_MS) return
    const { journal, totals, log, path } = this.options
    // The journal can be past its most, as after a drop, and writers must not stand still for a whole pass.
    room = Math.max(room, limits.journalSlackBytes * (1 - DUE_AT))
    this.#pass = { startWeight: journal.weight, room, plannedBytes: 0, writtenBytes: 0, draftBytes: 0 }
    this.#passEnded = this.#run(this.#pass)
      .catch((error: Error) => {
        if (performance.now() > this.#failedAt + REVIEW_MS / 2)
          log.warn({ path, reason: error.message }, 'a checkpoint failed; the journal keeps the writes')
        totals.failedCheckpoints++
        // At random, so that two ranks on one disk do not fail each other again.
        this.#failedAt = performance.now() + Math.random() * RETRY_MS
      })
      .finally(() => {
        this.#pass = undefined
        this.#onStep?.()
      })
  }

  async #run(pass: Pass): Promise<void> {
    const { journal, manifest } = this.options
    await this.options.beginChanging()
    const firstFrame = await journal.seal()
    await this.#checkpoint(pass, (copy) => !isCopiedForward(copy))
    await this.#copyForward(firstFrame).catch(async () => {
      // Memory has what cannot be read back, or finds no room to be copied.
      await this.#checkpoint(pass, ({ loggedBytes }) => loggedBytes > 0)
      await this.#copyForward(firstFrame)
    })
    await manifest.update(() => ({ firstFrame }))
    await journal.removeBefore(firstFrame)
  }

  async #checkpoint(pass: Pass, wanted: (copy: StoredCopy) => boolean): Promise<void> {
    const { copies, manifest, totals, freeBytes } = this.options
    const chosen = [...copies.values()].filter((copy) => copy.loaded && wanted(copy))
    pass.plannedBytes += chosen.reduce((sum, { wantedBytes }) => sum + wantedBytes, 0)
    for (const copy of chosen) {
      // Filling the disk would fail other ranks' writes that still fit.
      if (freeBytes() < copy.wantedBytes) continue
      await copy.checkpoint(manifest, (bytes) => {
        pass.writtenBytes += bytes
        pass.draftBytes += bytes
        this.#onStep?.()
      })
      pass.draftBytes = 0
      totals.checkpoints++
    }
  }

  async #copyForward(firstFrame: number): Promise<void> {
    const { journal, copies, freeBytes, rank } = this.options
    // What is copied stays until a pass ends, so half of it would only take room.
    const mostBytes =
      [...copies.values()].reduce((sum, { loggedBytes }) => sum + loggedBytes, 0) -
      journal.weightFrom(firstFrame)
    if (mostBytes > 0 && freeBytes() < mostBytes) throw diskFull(rank)
    // An earlier pass may have copied an entry, and failed before it deleted the first.
    const seen = new Set<string>()
    let frame: Entry[] = []
    let bytes = 0
    for await (const entry of journal.entriesBefore(
      firstFrame,
      ({ copy, seq }) => copies.get(copy)?.needs(seq) ?? false,
    )) {
      const id = `${entry.copy} ${entry.term} ${entry.seq}`
      if (seen.has(id)) continue
      seen.add(id)
      frame.push(entry)
      if ((bytes += entry.bytes) < COPY_FRAME_BYTES) continue
      await journal.commit(frame)
      ;[frame, bytes] = [[], 0]
    }
    if (frame.length > 0) await journal.commit(frame)
  }
}
