// The names of the tables that imports and restores fill. A token that reaches a name reaches these too.
import { hash, randomBytes } from 'node:crypto'

const STAGING = /^_import\.(.+)\.[0-9a-f]{12}$/
/** The longest that leaves room for the rest. */
const STEM_CHARACTERS = 106
const DIGEST_CHARACTERS = 16

export function stemOf(name: string): string {
  if (name.length <= STEM_CHARACTERS) return name
  return name.slice(0, STEM_CHARACTERS - DIGEST_CHARACTERS) + hash('sha256', name).slice(0, DIGEST_CHARACTERS)
}

export function newStagingName(name: string): string {
  return `_import.${stemOf(name)}.${randomBytes(6).toString('hex')}`
}

/** Undefined for the name of any other table. */
export function stemOfStaging(name: string): string | undefined {
  return STAGING.exec(name)?.[1]
}
