// backup.json, which says what a backup holds. It is written last, so a folder without it is no backup.
// Users keep these, so every later release must read them. See docs/backup.md.
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { Fusion, GroupDefinition } from '../../../schemas/groups.js'
import type { TableDefinition } from '../../../schemas/tables.js'
import { codeOf } from '../../base/storage/faults.js'
import { unseal } from '../../base/storage/sealed-json.js'
import { HcomdError, invalid, quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { isRecord } from '../../contract/safetensors.js'

export const MANIFEST = 'backup.json'
export const FORMAT = 1
/** The folder of one run's files. */
export const ROWS_FOLDER = /^rows-[0-9a-f]{16}$/
const ROWS_FILE = /^rows-[0-9a-f]{16}\/\w[\w.-]*\/\d+\.safetensors$/

export interface SavedFile {
  /** From the backup's folder. */
  path: string
  rowCount: number
  bytes: number
  crc32: number
}

export interface SavedTable {
  name: string
  definition: TableDefinition
  rowCount: number
  files: SavedFile[]
}

export interface SavedGroup {
  name: string
  /** The world group has none. */
  definition?: GroupDefinition
  /** Left out where it is the default. */
  fusion?: Fusion
}

export interface Manifest {
  format: number
  /** The release that wrote it. */
  version: string
  takenAt: string
  tables: SavedTable[]
  groups: SavedGroup[]
}

export function damaged(path: string, cause: string): HcomdError {
  return new HcomdError('DATA_LOST', `the backup is damaged: ${path} ${cause}; nothing was changed`)
}

type Check = (value: unknown) => boolean

const isText: Check = (value) => typeof value === 'string'
const isCount: Check = (value) => Number.isSafeInteger(value) && (value as number) >= 0

function recordOf(fields: Record<string, Check>): Check {
  return (value) => isRecord(value) && Object.entries(fields).every(([name, fits]) => fits(value[name]))
}

function listOf(fields: Record<string, Check>): Check {
  return (value) => Array.isArray(value) && value.every(recordOf(fields))
}

/** A file is loaded as one body. The cluster checks the definitions. */
const isManifest = recordOf({
  takenAt: isText,
  groups: listOf({ name: isText }),
  tables: listOf({
    name: isText,
    definition: isRecord,
    rowCount: isCount,
    files: listOf({
      path: isText,
      rowCount: isCount,
      bytes: (bytes) => isCount(bytes) && (bytes as number) <= limits.binaryBodyBytes,
    }),
  }),
})

export async function readManifest(folder: string): Promise<Manifest> {
  const path = join(folder, MANIFEST)
  const bytes = await readFile(path).catch((error: Error) => {
    if (codeOf(error) !== 'ENOENT') throw invalid(`cannot read ${path}: ${error.message}`)
    throw new HcomdError('NOT_FOUND', `${path} is missing, so that is no backup, or one that did not finish`)
  })
  const manifest = unseal<Manifest>(bytes)
  if (!manifest) throw damaged(path, 'does not match its checksum')
  if (manifest.format !== FORMAT) {
    const detail = `the backup has format ${quote(manifest.format)}, and this release reads ${FORMAT}; restore it with hcomd ${manifest.version} or later`
    throw new HcomdError('UNSUPPORTED', detail)
  }
  if (!isManifest(manifest)) throw damaged(path, 'is not as hcomd writes it')
  const stray = manifest.tables.flatMap(({ files }) => files).find((file) => !ROWS_FILE.test(file.path))
  if (stray) throw damaged(path, `names ${quote(stray.path)}, which is not a backup's file`)
  return manifest
}
