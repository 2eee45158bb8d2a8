// What a folder holds: the catalog, each copy of a shard with its checkpoint, and where the journal starts.
// It is replaced whole, so a change to any of them is one step.
import { randomBytes } from 'node:crypto'
import { existsSync, readFileSync, statSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import type { Snapshot } from '../catalog/snapshot.js'
import { Serial } from '../serial.js'
import type { Checkpoint } from './checkpoint.js'
import { damaged, isOutOfSpace } from './faults.js'
import { freeBytes, writeAt, writeWhole } from './files.js'
import { seal, unseal } from './sealed-json.js'

export const MANIFEST_FILE = 'manifest.json'
const LEAST_RESERVE_BYTES = 1 << 20

/** This rank's copy of one shard. */
export interface CopyRecord {
  /** What the journal calls it. Never used again in this folder, so it also tells an emptied copy from the old. */
  number: number
  table: string
  shard: number
  checkpoint: Checkpoint | null
  /** It is being filled from another rank, and is of no use after a restart. */
  partial?: true
}

/** A process that has changed the folder. */
export interface Run {
  id: string
  /** The folder's position when it began to. */
  after: number
}

export interface Contents {
  /** Tells this folder from an empty one in its place. */
  folderId: string
  /** The latest, oldest first. */
  runs: Run[]
  /** Of the last run. */
  memoryLimitBytes: number
  catalog: Snapshot | null
  catalogSaves: number
  firstFrame: number
  copiesMade: number
  copies: CopyRecord[]
}

export function randomId(): string {
  return randomBytes(8).toString('hex')
}

export function emptyContents(memoryLimitBytes: number): Contents {
  const counts = { catalogSaves: 0, firstFrame: 1, copiesMade: 0 }
  return { folderId: randomId(), runs: [], memoryLimitBytes, catalog: null, ...counts, copies: [] }
}

export function readManifest(folder: string, wayOut: string): Contents {
  const path = join(folder, MANIFEST_FILE)
  if (!existsSync(path)) throw damaged(path, 'it is missing', wayOut)
  const contents = unseal<Contents>(readFileSync(path))
  if (!contents) throw damaged(path, 'it does not match its checksum', wayOut)
  return contents
}

export class Manifest {
  readonly #queue = new Serial()
  /** Given up when the disk is full, so that a drop can still be recorded. */
  readonly #reserve: string

  constructor(
    private readonly folder: string,
    public contents: Readonly<Contents>,
  ) {
    this.#reserve = join(folder, 'reserve')
  }

  /** On disk when it resolves; unchanged if it rejects. A change that adds data gets none of the reserve. */
  update(change: (contents: Readonly<Contents>) => Partial<Contents>, addsData = false): Promise<void> {
    return this.#queue.run(async () => {
      const next = { ...this.contents, ...change(this.contents) }
      const bytes = seal(next)
      const path = join(this.folder, MANIFEST_FILE)
      const save = () => writeWhole(path, (file) => writeAt(file, path, [bytes], 0))
      await save().catch(async (error: unknown) => {
        if (addsData || !isOutOfSpace(error)) throw error
        await rm(this.#reserve, { force: true })
        await save()
      })
      this.contents = next
      // The next change tries again.
      await this.#keepReserve(
        Math.max(LEAST_RESERVE_BYTES, 2 ** Math.ceil(Math.log2(bytes.length) + 1)),
      ).catch(() => {})
    })
  }

  async #keepReserve(bytes: number): Promise<void> {
    const kept = statSync(this.#reserve, { throwIfNoEntry: false })?.size ?? 0
    if (kept >= bytes || freeBytes(this.folder) < 2 * bytes) return
    // Random, so that a file system that compresses cannot shrink it.
    await writeWhole(this.#reserve, (file) => file.writeFile(randomBytes(bytes)))
  }
}
