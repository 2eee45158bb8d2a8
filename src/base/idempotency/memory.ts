// Keys in memory, at about 32 bytes each: a Map of strings would take ten times that, and pause to grow.
import { hash } from 'node:crypto'
import { crc32 } from 'node:zlib'
import { limits } from '../../contract/limits.js'
import type { Budget, Hold } from '../budget.js'
import { invariant } from '../invariant.js'
import type { Idempotency, KeyRecord, KeyRecords } from './keys.js'

/** A slot is three words of the key's digest, one of the fingerprint's, and the result as a float64. */
const SLOT_WORDS = 6
const SLOT_BYTES = SLOT_WORDS * 4
const FEWEST_SLOTS = 2 ** 8
const MOST_SLOTS = 2 ** 20
const MOST_LOAD = 0.8

function wordsOf({ key, fingerprint }: Idempotency): number[] {
  const digest = hash('sha256', key, 'buffer')
  // An empty slot's first word is zero.
  const first = digest.readInt32LE(0) || 1
  return [first, digest.readInt32LE(4), digest.readInt32LE(8), crc32(fingerprint) | 0]
}

/** A hash table that is filled once, and dropped whole when its newest key has had its time. */
class Cohort {
  readonly words: Int32Array
  readonly results: Float64Array
  room: number

  constructor(
    readonly slots: number,
    readonly hold: Hold,
    readonly expiry: NodeJS.Timeout,
  ) {
    this.words = new Int32Array(slots * SLOT_WORDS)
    this.results = new Float64Array(this.words.buffer)
    this.room = Math.floor(slots * MOST_LOAD)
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

  recordOf(idempotency: Idempotency): KeyRecord | undefined {
    const wanted = wordsOf(idempotency)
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
    const newest = this.#cohorts[0]
    if ((newest?.room ?? 0) >= count) return
    // A quarter to a half of what is held: few cohorts under a flood, and under a trickle small ones that expire in turn.
    const held = this.#cohorts.reduce((sum, { slots }) => sum + slots, 0)
    const wanted = Math.max(2 * count, FEWEST_SLOTS, held / 4)
    const slots = Math.min(MOST_SLOTS, 2 ** Math.ceil(Math.log2(wanted)))
    const hold = this.budget.take('idempotencyBytes', slots * SLOT_BYTES)
    const cohort: Cohort = new Cohort(
      slots,
      hold,
      setTimeout(() => this.#drop(cohort), limits.idempotencyMs).unref(),
    )
    this.#cohorts.unshift(cohort)
  }

  /** Replaces what was known of the key. Throws BUSY, unless `makeRoom` came first. */
  remember(idempotency: Idempotency, result: number): void {
    this.makeRoom()
    const cohort = this.#cohorts[0]!
    const words = wordsOf(idempotency)
    const at = cohort.placeOf(words)
    if (cohort.words[at] === 0) cohort.room--
    invariant(cohort.room >= 0, 'a table of idempotency keys is overfull')
    cohort.words.set(words, at)
    cohort.results[at / 2 + 2] = result
    cohort.expiry.refresh()
  }

  /** For a key whose request is known to have changed nothing. */
  forget(idempotency: Idempotency): void {
    const words = wordsOf(idempotency)
    for (const cohort of this.#cohorts) {
      const at = cohort.placeOf(words)
      if (cohort.words[at] !== 0) cohort.results[at / 2 + 2] = NaN
    }
  }

  clear(): void {
    for (const cohort of this.#cohorts) this.#drop(cohort)
  }

  #drop(cohort: Cohort): void {
    clearTimeout(cohort.expiry)
    cohort.hold.release()
    this.#cohorts = this.#cohorts.filter((other) => other !== cohort)
  }
}
