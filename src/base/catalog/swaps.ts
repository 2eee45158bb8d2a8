// Exchanges the entries under pairs of names. A repeat would undo it, so a swap carries a key or a condition.
import { HcomdError, invalid, quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { Idempotency } from '../idempotency/keys.js'
import { listedKeyOf, unexpired } from '../idempotency/listed.js'
import type { Entry, KeyedSwap } from './snapshot.js'

export interface Swap {
  pairs: string[][]
  /** By name, the entry that it must have. */
  ids?: Record<string, string>
  idempotency?: Idempotency
}

/** Needs no catalog, so any rank can refuse it. */
export function requireWellFormed({ pairs, ids = {}, idempotency }: Swap): void {
  const names = pairs.flat()
  const twice = names.find((name, at) => names.indexOf(name) !== at)
  if (twice !== undefined) throw invalid(`${twice} comes twice in the pairs; each name can be in one`)
  const stranger = Object.keys(ids).find((name) => !names.includes(name))
  if (stranger !== undefined) throw invalid(`ids has ${quote(stranger)}, which is in no pair`)
  if (!idempotency && Object.keys(ids).length === 0)
    throw invalid('a swap that is sent again undoes itself, so it needs an Idempotency-Key header or "ids"')
}

/** Without those whose time has passed. Throws BUSY. */
export function withSwap(swaps: readonly KeyedSwap[], ids: string[], idempotency?: Idempotency): KeyedSwap[] {
  const kept = unexpired(swaps)
  if (!idempotency) return kept
  if (kept.length >= limits.keyedSwaps)
    throw new HcomdError(
      'BUSY',
      'too many swaps had an Idempotency-Key within its time (keyedSwaps); send "ids" alone, or retry later',
    )
  return [...kept, { ...listedKeyOf(idempotency), ids }]
}

/** Gives the entries as they will be, in the order of the names. */
export function swapped({ pairs, ids = {} }: Swap, entryOf: (name: string) => Entry): Entry[] {
  const entries = pairs.flatMap(([a, b]) => [
    { ...entryOf(b!), name: a!, leaseMs: undefined },
    { ...entryOf(a!), name: b!, leaseMs: undefined },
  ])
  requireIds(ids, entryOf, 'swapped')
  return entries
}

export function requireIds(
  ids: Record<string, string>,
  entryOf: (name: string) => Entry,
  verb: string,
): void {
  for (const [name, wanted] of Object.entries(ids)) {
    const { kind, id } = entryOf(name)
    if (id !== wanted)
      throw new HcomdError(
        'CONFLICT',
        `${name} is the ${kind} ${id}, not ${quote(wanted)}; nothing was ${verb}`,
      )
  }
}
