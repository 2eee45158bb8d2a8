// Keys in memory, at about 32 bytes each: a Map of strings would take ten times that, and pause to grow.
import { bytesOf } from '../../contract/dtypes.js'
import { limits } from '../../contract/limits.js'
import type { Budget, Hold } from '../budget.js'
import type { Idempotency, KeyRecord, KeyRecords } from './keys.js'
import { KEY_RECORD_BYTES, RESULT_AT, UNTIL_AT, newKeyRecord } from './records.js'

/** A slot is a key's record without its time. */
const SLOT_WORDS = 6
const SLOT_BYTES = SLOT_WORDS * 4
const FEWEST_SLOTS = 2 ** 8
const MOST_SLOTS = 2 ** 20
const MOST_LOAD = 0.8

/** Of the digest and the fingerprint. */
function wordsOf(records: Buffer, at = 0): number[] {
  // An empty slot's first word is zero.
  return [
    records.readInt32LE(at) || 1,
    records.readInt32LE(at + 4),
    records.readInt32LE(at + 8),
    records.readInt32LE(at + 12),
  ]
}

/** A hash table that is filled once, and dropped whole when its newest key has had its time. */
class Cohort {
  readonly words: Int32Array
  readonly results: Float64Array
  count = 0
  /** The latest of its keys'. */
  untilMs = 0

  constructor(
    readonly slots: number,
    readonly hold: Hold,
    readonly expiry: NodeJS.Timeout,
  ) {
    this.words = new Int32Array(slots * SLOT_WORDS)
    this.results = new Float64Array(this.words.buffer)
  }

  get room(): number {
    return Math.floor(this.slots * MOST_LOAD) - this.count
  }

  records(): Buffer {
    const words = new Int32Array((this.count * KEY_RECORD_BYTES) / 4)
    const numbers = new Float64Array(words.buffer)
    for (let at = 0, to = 0; at < this.words.length; at += SLOT_WORDS) {
      if (this.words[at] === 0) continue
      for (let word = 0; word < SLOT_WORDS; word++) words[to + word] = this.words[at + word]!
      numbers[to / 2 + UNTIL_AT / 8] = this.untilMs
      to += KEY_RECORD_BYTES / 4
    }
    return bytesOf(words)
  }

  /** Where the key's words are, or would go. */
  placeOf([first, second, third]: number[]): number {
    const { words, slots } = this
    for (let slot = second! & (slots - 1); ; slot = (slot + 1) & (slots - 1)) {
      const at = slot * SLOT_WORDS
      if (words[at] === 0 || (words[at] === first && words[at + 1] === second && words[at + 2] === third))
        return at
    }
  }
}

export class KeysInMemory implements KeyRecords {
  /** Newest first. */
  #cohorts: Cohort[] = []

  constructor(private readonly budget: Budget) {}

  get count(): number {
    return this.#cohorts.reduce((sum, { count }) => sum + count, 0)
  }

  recordOf(idempotency: Idempotency): KeyRecord | undefined {
    const wanted = wordsOf(newKeyRecord(idempotency, 0))
    for (const cohort of this.#cohorts) {
      const at = cohort.placeOf(wanted)
      if (cohort.words[at] === 0) continue
      const result = cohort.results[at / 2 + 2]!
      return Number.isNaN(result) ? undefined : { matches: cohort.words[at + 3] === wanted[3], result }
    }
    return undefined
  }

  /** Throws BUSY unless the next `count` calls of `remember` will succeed. Call it before the work lands. */
  makeRoom(count = 1): void {
    this.#makeRoom(count, (hold, bytes) => hold.add(bytes))
  }

  /** Replaces what was known of the key. Throws BUSY, unless `makeRoom` came first. */
  remember(idempotency: Idempotency, result: number): void {
    this.makeRoom()
    this.load(newKeyRecord(idempotency, result))
  }

  /** Takes in records that are on disk already, and so never refuses. Those past their time are left out. */
  load(bytes: Uint8Array): void {
    const records = bytesOf(bytes)
    const now = Date.now()
    for (let from = 0; from < records.length; from += KEY_RECORD_BYTES) {
      const untilMs = records.readDoubleLE(from + UNTIL_AT)
      if (untilMs < now) continue
      this.#makeRoom(1, (hold, bytes) => hold.resize(bytes))
      const cohort = this.#cohorts[0]!
      const words = wordsOf(records, from)
      const at = cohort.placeOf(words)
      if (cohort.words[at] === 0) cohort.count++
      cohort.words.set(words, at)
      cohort.results[at / 2 + 2] = records.readDoubleLE(from + RESULT_AT)
      cohort.untilMs = Math.max(cohort.untilMs, untilMs)
      cohort.expiry.refresh()
    }
  }

  /** Oldest first, a few megabytes at a time. */
  *records(): Generator<Buffer> {
    for (const cohort of this.#cohorts.toReversed()) yield cohort.records()
  }

  /** For a key whose request is known to have changed nothing. */
  forget(idempotency: Idempotency): void {
    const words = wordsOf(newKeyRecord(idempotency, 0))
    for (const cohort of this.#cohorts) {
      const at = cohort.placeOf(words)
      if (cohort.words[at] !== 0) cohort.results[at / 2 + 2] = NaN
    }
  }

  clear(): void {
    for (const cohort of this.#cohorts) this.#drop(cohort)
  }

  #makeRoom(count: number, charge: (hold: Hold, bytes: number) => Hold): void {
    const newest = this.#cohorts[0]
    if ((newest?.room ?? 0) >= count) return
    // A quarter to a half of what is held: few cohorts under a flood, and under a trickle small ones that expire in turn.
    const held = this.#cohorts.reduce((sum, { slots }) => sum + slots, 0)
    const wanted = Math.max(2 * count, FEWEST_SLOTS, held / 4)
    const slots = Math.min(MOST_SLOTS, 2 ** Math.ceil(Math.log2(wanted)))
    const hold = charge(this.budget.take('idempotencyBytes'), slots * SLOT_BYTES)
    const cohort: Cohort = new Cohort(
      slots,
      hold,
      setTimeout(() => this.#drop(cohort), limits.idempotencyMs).unref(),
    )
    this.#cohorts.unshift(cohort)
  }

  #drop(cohort: Cohort): void {
    clearTimeout(cohort.expiry)
    cohort.hold.release()
    this.#cohorts = this.#cohorts.filter((other) => other !== cohort)
  }
}
