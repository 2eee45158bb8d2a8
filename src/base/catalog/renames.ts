// Gives several entries other names at one instant.
import { HcomdError, invalid, quote } from '../../contract/errors.js'
import type { Entry } from './snapshot.js'
import { requireIds } from './swaps.js'

export interface Renames {
  /** Each is a name and the new one. */
  pairs: string[][]
  /** Drops an entry that has a new name, and is not renamed itself. */
  replace?: boolean
  /** By name, the entry that it must have. */
  ids?: Record<string, string>
}

/** Needs no catalog, so any rank can refuse it. */
export function requireDistinct({ pairs, ids = {} }: Renames): void {
  for (const side of [0, 1]) {
    const twice = pairs.map((pair) => pair[side]).find((name, at, names) => names.indexOf(name) !== at)
    if (twice !== undefined) throw invalid(`${twice} comes twice as ${side === 0 ? 'an old' : 'a new'} name`)
  }
  const stranger = Object.keys(ids).find((name) => !pairs.some((pair) => pair.includes(name)))
  if (stranger !== undefined) throw invalid(`ids has ${quote(stranger)}, which is in no pair`)
}

/** `entryOf` throws where `find` gives nothing. */
export function renamed(
  { pairs, replace, ids = {} }: Renames,
  entryOf: (name: string) => Entry,
  find: (name: string) => Entry | undefined,
): { before: Entry[]; after: Entry[]; dropped: Entry[] } {
  const before = pairs.map(([name]) => entryOf(name!))
  requireIds(ids, entryOf, 'renamed')
  const dropped = pairs.flatMap(([, to]) => find(to!) ?? []).filter((entry) => !before.includes(entry))
  if (dropped[0] && !replace) {
    const { kind, name } = dropped[0]
    throw new HcomdError('CONFLICT', `the ${kind} ${name} exists; pass "replace": true to swap it out`)
  }
  const after = before.map((entry, at) => ({ ...entry, name: pairs[at]![1]!, leaseMs: undefined }))
  return { before, after, dropped }
}
