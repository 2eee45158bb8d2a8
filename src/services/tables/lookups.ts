// Rows are copied straight from the shards that this rank can map. For the others it asks their owners.
import { keyText } from '../../base/addon/layout.js'
import {
  type Answers,
  type LookupStep,
  type Target,
  lookUp,
  mergeBags,
  splitReads,
} from '../../base/addon/lookups.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import { HcomdError, quote } from '../../contract/errors.js'
import { FoundRows } from './found-rows.js'
import type { TableCollection } from './local-table.js'
import { OwnerReads, type Share, answerBytesOf, discardAnswers } from './owner-reads.js'
import type { Owners } from './owners.js'
import type { PreparedLookup, TableRead } from './prepared-lookup.js'

/** A read that could not be finished from here, with its share for each shard. */
interface Unfinished {
  read: TableRead & Target
  shares: Share[]
  step: LookupStep
}

/** Past this, the owners are asked for their bags one after another. */
const ANSWERS_AT_ONCE_BYTES = 256 << 20

export function keyNotFound(reads: TableRead[], at: number, position: number, remedy = ''): HcomdError {
  const { table, name, keys } = reads[at]!
  const key = keyText(keys, table.spec.keyType, position)
  const named = table.spec.keyType === 'string' ? quote(key) : key
  const before = reads.slice(0, at).reduce((sum, { keys }) => sum + keys.count, 0)
  return new HcomdError(
    'KEY_NOT_FOUND',
    `${name ? 'values' : 'keys'}[${before + position}] is ${named}, which ${name ?? 'the table'} does not have${remedy}`,
  )
}

function countAbsent({ table, found }: TableRead & Target): void {
  let present = 0
  for (let at = 0; at < found!.length; at++) present += found![at]!
  table.totals.absentKeys += found!.length - present
}

function bytesOfAnswers(shares: Share[]): number {
  return shares.reduce((sum, share) => sum + answerBytesOf(share), 0)
}

export class Lookups {
  readonly #owners: OwnerReads

  constructor(
    private readonly cluster: Cluster,
    tables: TableCollection,
    owners: Owners,
  ) {
    this.#owners = new OwnerReads(cluster, tables, owners)
  }

  /** `known` are owners' answers that the caller has already, for a lookup of one table. */
  async run(lookup: PreparedLookup, known?: Answers): Promise<FoundRows> {
    const result = new FoundRows(this.cluster.budget, lookup)
    try {
      if (known) result.reads[0]!.answers = [...known]
      let steps = lookUp(result.reads, lookup)
      if (steps instanceof Promise) steps = await steps
      if (steps.some(Array.isArray)) await this.#finish(lookup, result, steps)
      const at = lookup.missing === 'error' ? steps.findIndex((step) => step !== undefined) : -1
      if (result.found) result.reads.forEach(countAbsent)
      if (at < 0) return result
      lookup.reads[at]!.table.totals.absentKeys++
      throw keyNotFound(
        lookup.reads,
        at,
        steps[at] as number,
        '; "missing": "zeros" takes absent keys as zeros',
      )
    } catch (error) {
      result.release()
      throw error
    }
  }

  /** Replaces each list of shards in `steps`. */
  async #finish(lookup: PreparedLookup, result: FoundRows, steps: LookupStep[]): Promise<void> {
    const positions = [...steps.keys()].filter((at) => Array.isArray(steps[at]))
    const reads = positions.map((at) => result.reads[at]!)
    const heldBytes = result.hold.bytes
    result.hold.add(reads.reduce((sum, { keys }) => sum + 2 * keys.bytes.byteLength, 0))
    const unfinished = (await splitReads(reads, lookup)).map((shares, i): Unfinished => ({
      read: reads[i]!,
      shares: shares.map((share, shard) => ({ table: reads[i]!.table, shard, ...share })),
      step: steps[positions[i]!],
    }))
    await (reads[0]!.pooling
      ? this.#poolAtOwners(lookup, result, unfinished)
      : this.#fetchRows(lookup, result, unfinished))
    for (const { shares } of unfinished) discardAnswers(shares)
    unfinished.forEach(({ step }, i) => (steps[positions[i]!] = step))
    result.hold.resize(heldBytes)
  }

  /** Each round asks at least for one more shard, and an answer cannot go stale, so this ends. */
  async #fetchRows(lookup: PreparedLookup, result: FoundRows, left: Unfinished[]): Promise<void> {
    for (; left.length > 0; left = left.filter(({ step }) => Array.isArray(step))) {
      const wanted = left.flatMap(({ shares, step }) => (step as number[]).map((shard) => shares[shard]!))
      result.hold.add(bytesOfAnswers(wanted))
      await this.#owners.answer(wanted, lookup, result.unavailableRanks)
      for (const { read, shares } of left)
        read.answers = shares.map(({ answer }, shard) => answer ?? read.answers?.[shard])
      const steps = await lookUp(
        left.map(({ read }) => read),
        lookup,
      )
      left.forEach((each, at) => (each.step = steps[at]))
    }
  }

  /** Every shard's keys are pooled apart, so that what travels grows with the bags and not with the keys. */
  async #poolAtOwners(lookup: PreparedLookup, result: FoundRows, unfinished: Unfinished[]): Promise<void> {
    const shardCount = Math.max(...unfinished.map(({ shares }) => shares.length))
    const sharesIn = (first: number, end: number) =>
      unfinished.flatMap(({ shares }) => shares.slice(first, end))
    const atOnce = bytesOfAnswers(sharesIn(0, shardCount)) <= ANSWERS_AT_ONCE_BYTES ? shardCount : 1
    const heldBytes = result.hold.bytes
    for (const each of unfinished) each.step = undefined
    for (let first = 0; first < shardCount; first += atOnce) {
      const asked = sharesIn(first, first + atOnce)
      result.hold.resize(heldBytes).add(bytesOfAnswers(asked))
      await this.#owners.answer(asked, lookup, result.unavailableRanks)
      const reads = unfinished.map(({ read, shares }) => ({
        ...read,
        answers: shares.map(({ answer }) => answer),
      }))
      const missing = await mergeBags(reads, lookup, [first, first + atOnce])
      unfinished.forEach((each, at) => {
        if (missing[at] !== undefined)
          each.step = Math.min(missing[at], (each.step as number | undefined) ?? Infinity)
      })
      discardAnswers(asked)
    }
  }
}
