// folder.json says whose folder this is and in which format. It is read before anything else in it.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { StartError, quote } from '../../contract/errors.js'
import { codeOf, damaged } from './faults.js'
import { writeWhole } from './files.js'

export const FORMAT = 2
/** native/tables/table_shape.h: which shard has which key. */
const SHARD_HASH = 'splitmix64'
export const LABEL_FILE = 'folder.json'

export interface Owner {
  rank: number
  worldSize: number
}

interface Label extends Owner {
  format: number
  shardHash: string
}

export function writeLabel(folder: string, { rank, worldSize }: Owner): Promise<void> {
  const label: Label = { format: FORMAT, shardHash: SHARD_HASH, rank, worldSize }
  return writeWhole(join(folder, LABEL_FILE), (file) => file.writeFile(`${JSON.stringify(label, null, 2)}\n`))
}

/** Gives the folder's format. */
export function readLabel(folder: string, { rank, worldSize }: Owner, wayOut: string): number {
  const path = join(folder, LABEL_FILE)
  let label: Label
  try {
    label = { ...(JSON.parse(readFileSync(path, 'utf8')) as Label) }
  } catch (error) {
    if (codeOf(error) && codeOf(error) !== 'ENOENT') throw error
    throw damaged(path, `it cannot be read (${quote((error as Error).message)})`, wayOut)
  }
  if (label.format > FORMAT) {
    throw new StartError(
      `${folder} is in storage format ${quote(label.format)}, from a newer hcomd; this one reads formats up to ${FORMAT}. Upgrade hcomd, or use another --data-dir.`,
    )
  }
  const whole = Number.isInteger(label.rank) && Number.isInteger(label.worldSize)
  if (![1, FORMAT].includes(label.format) || label.shardHash !== SHARD_HASH || !whole) {
    throw damaged(path, 'it is not as hcomd writes it', wayOut)
  }
  if (label.worldSize !== worldSize) {
    throw new StartError(
      `${folder} was written with a world size of ${label.worldSize}, not ${worldSize}. Start with ${label.worldSize} ranks, ` +
        'or use another --data-dir. To change the number of ranks, run hcomd backup, and hcomd restore into a new cluster.',
    )
  }
  if (label.rank !== rank) {
    throw new StartError(
      `${folder} holds the data of rank ${label.rank}, not of rank ${rank}. Give each rank its own folder back.`,
    )
  }
  return label.format
}
