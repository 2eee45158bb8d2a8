// Migrates a folder of format 1, which had an LMDB environment for the catalog and one for each shard.
// The new files are written beside the old, which stay whole until the label is changed. Checkpoints stay as they are.
import { existsSync, readdirSync } from 'node:fs'
import { open, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { StartError } from '../../contract/errors.js'
import { LENGTH_PREFIX_BYTES, parseHeader } from '../../contract/safetensors.js'
import type { TableShape } from '../addon/layout.js'
import type { Snapshot } from '../catalog/snapshot.js'
import { keyRecordOf } from '../idempotency/records.js'
import { OTHER_SECTIONS, piecesOf } from './checkpoint-reader.js'
import { type Checkpoint, HEADER_BYTES } from './checkpoint.js'
import { MARGIN_BYTES } from './compactor.js'
import type { FolderOptions } from './data-folder.js'
import { codeOf, damaged, isOutOfSpace } from './faults.js'
import { freeBytes, makeFolder, readAt } from './files.js'
import { writeLabel } from './folder-label.js'
import { Records } from './format-1-records.js'
import { type Entry, crcOf, entryOf } from './frames.js'
import { Journal } from './journal.js'
import { type CopyRecord, MANIFEST_FILE, Manifest, emptyContents } from './manifest.js'
import { type ChangeSizes, type ShardEntry, encodeEntry, openEntry, takeChanges } from './shard-entry.js'
import { FIRST_TERM } from './stored-copy.js'

interface OldCheckpoint {
  group: number
  rowCount: number
  vectorsCrc: number
  /** Of all that follows the vectors. */
  keysCrc: number
}

const HOUR_MS = 3_600_000
const FRAME_BYTES = 8 << 20
const KEYS_PER_ENTRY = 1 << 16

async function describeCheckpoint(folder: string, old: OldCheckpoint, wayOut: string): Promise<Checkpoint> {
  const name = `checkpoint-${old.group}.safetensors`
  const path = join(folder, name)
  const file = await open(path).catch((error: unknown) => {
    throw codeOf(error) === 'ENOENT' ? damaged(path, 'it is missing', wayOut) : error
  })
  try {
    const { size } = await file.stat()
    const header = await readAt(file, Buffer.alloc(HEADER_BYTES), 0)
    const sections: Checkpoint['sections'] = {
      header: { start: 0, bytes: HEADER_BYTES, crc: crcOf([header]) },
    }
    let keysCrc = 0
    for (const [tensor, { begin, end }] of tensorsIn(header, size, (cause) => damaged(path, cause, wayOut))) {
      const section = (sections[tensor] = { start: HEADER_BYTES + begin, bytes: end - begin, crc: 0 })
      for await (const piece of piecesOf(file, section)) {
        section.crc = crcOf([piece], section.crc)
        if (tensor !== 'vectors') keysCrc = crcOf([piece], keysCrc)
      }
    }
    if (sections.vectors?.crc !== old.vectorsCrc)
      throw damaged(path, 'its vectors do not match their checksum', wayOut)
    if (keysCrc !== old.keysCrc) throw damaged(path, 'its keys do not match their checksum', wayOut)
    return {
      file: name,
      fileBytes: size,
      term: FIRST_TERM,
      seq: old.group,
      rowCount: old.rowCount,
      indexSlots: 0,
      sections,
    }
  } finally {
    await file.close()
  }
}

function tensorsIn(header: Buffer, fileBytes: number, spoilt: (cause: string) => Error) {
  try {
    const { tensors } = parseHeader(header.subarray(LENGTH_PREFIX_BYTES), fileBytes - HEADER_BYTES)
    if ([...tensors.keys()].every((name) => name === 'vectors' || OTHER_SECTIONS.includes(name)))
      return tensors
  } catch (error) {
    throw spoilt((error as Error).message)
  }
  throw spoilt('its header is not the one that was written')
}

/** Each group of writes after the checkpoint, and then the idempotency records that still count. */
function* entriesIn(records: Records, after: number): Generator<ShardEntry> {
  const empty = {
    columns: ['vectors'],
    rowCount: 0,
    indexSlots: 0,
    keyRecords: new Uint8Array(),
    changes: [],
  }
  for (let group = after + 1, last = records.json<number>('last'); group <= last; group++) {
    const key = Buffer.alloc(9, 'G')
    key.writeBigUInt64BE(BigInt(group), 1)
    yield { ...empty, changes: takeChanges(...openEntry<ChangeSizes[]>(records.get(key))) }
  }
  let batch: Buffer[] = []
  for (const key of records.keysStartingWith('I')) {
    // A record counted in its hour and the next.
    const untilMs = (Number(key.readBigUInt64BE(1)) + 2) * HOUR_MS
    if (untilMs < Date.now()) continue
    const [fingerprint, result = 0] = records.get(key).toString().split(' ')
    if (batch.push(keyRecordOf(key.subarray(9), fingerprint!, Number(result), untilMs)) < KEYS_PER_ENTRY)
      continue
    yield { ...empty, keyRecords: Buffer.concat(batch) }
    batch = []
  }
  if (batch.length > 0) yield { ...empty, keyRecords: Buffer.concat(batch) }
}

async function migrateShard(
  folder: string,
  name: string,
  copy: number,
  journal: Journal,
): Promise<Checkpoint | null> {
  const wayOut = `move ${folder} away to start without this rank's rows of the table ${name}`
  const records = new Records(folder, wayOut)
  try {
    const old = records.json<OldCheckpoint | null>('checkpoint')
    const checkpoint = old && (await describeCheckpoint(folder, old, wayOut))
    let seq = old?.group ?? 0
    let frame: Entry[] = []
    let bytes = 0
    for (const each of entriesIn(records, seq)) {
      frame.push(entryOf({ copy, term: FIRST_TERM, seq: ++seq }, encodeEntry(each)))
      if ((bytes += frame.at(-1)!.bytes) < FRAME_BYTES) continue
      await journal.commit(frame)
      ;[frame, bytes] = [[], 0]
    }
    if (frame.length > 0) await journal.commit(frame)
    return checkpoint
  } finally {
    await records.close()
  }
}

async function readCatalog(path: string, wayOut: string): Promise<Snapshot> {
  const records = new Records(join(path, 'catalog'), wayOut)
  try {
    return records.json<Snapshot>('catalog')
  } finally {
    await records.close()
  }
}

/** `ids` are folders in `tables`. Their copies' numbers are taken first, as a crash may leave entries under them. */
export async function migrateTables(
  path: string,
  ids: string[],
  shard: number,
  manifest: Manifest,
  journal: Journal,
): Promise<void> {
  const { catalog, copiesMade } = manifest.contents
  await journal.layOut()
  await manifest.update(() => ({ copiesMade: copiesMade + ids.length }), true)
  const made: CopyRecord[] = []
  for (const [at, table] of ids.entries()) {
    const number = copiesMade + 1 + at
    const name = catalog?.entries.find(({ id }) => id === table)?.name
    try {
      const checkpoint = await migrateShard(join(path, 'tables', table), name ?? table, number, journal)
      made.push({ number, table, shard, checkpoint })
    } catch (error) {
      // One that this rank's catalog lacks may be newer than that, or half made, or half dropped.
      if (name !== undefined || !(error instanceof StartError)) throw error
    }
  }
  await manifest.update(({ copies }) => ({ copies: [...copies, ...made] }), true)
}

async function writeFormat2(
  path: string,
  options: FolderOptions,
  wayOut: string,
  journal: Journal,
): Promise<void> {
  const catalog = await readCatalog(path, wayOut)
  for (const { kind, spec } of catalog.entries)
    if (kind === 'table') (spec as TableShape).shardCount = options.worldSize
  // The same for a backup that is migrated later, so that peers know it for an older state of this folder.
  const folderId = `${catalog.clusterId}.${options.rank}`
  const manifest = new Manifest(path, { ...emptyContents(options.memoryLimitBytes), folderId, catalog })
  await makeFolder(join(path, 'tables'))
  await migrateTables(path, readdirSync(join(path, 'tables')), options.rank, manifest, journal)
}

export async function migrate(path: string, options: FolderOptions, wayOut: string): Promise<void> {
  const journal = new Journal(join(path, 'journal'), 1)
  const removeNewFiles = async () => {
    for (const name of ['journal', MANIFEST_FILE, 'peers'])
      await rm(join(path, name), { recursive: true, force: true })
  }
  // Otherwise the label is not this folder's own, and the new files may be all that there is.
  if (!existsSync(join(path, 'catalog'))) throw damaged(join(path, 'catalog'), 'it is missing', wayOut)
  options.log.info(`migrating ${path} from storage format 1`)
  try {
    await removeNewFiles()
    // LMDB maps its lock file, and touching a page that the disk has no room for is fatal.
    if (freeBytes(path) < MARGIN_BYTES) throw Object.assign(new Error('no room'), { code: 'ENOSPC' })
    await writeFormat2(path, options, wayOut, journal).finally(() => journal.close())
    await writeLabel(path, options)
  } catch (error) {
    await removeNewFiles()
    if (!isOutOfSpace(error)) throw error
    throw new StartError(
      `${path} has no room to be migrated from storage format 1, and is unchanged. Free as much space as its data.mdb files take, at most, and start again.`,
    )
  }
}
