// How far a folder's history has come. Peers note it, and so can tell when an older copy is put in its place.
import { EventEmitter } from 'node:events'
import type { Journal } from './journal.js'
import { type Manifest, randomId } from './manifest.js'

/** A folder's state as a peer has seen it. */
export interface Sighting {
  folderId: string
  /** The last that changed the folder: an old copy that is written to reaches the same positions by another way. */
  run: string | undefined
  position: number
}

const RUNS_KEPT = 256

export class Lineage extends EventEmitter<{ advanced: [] }> {
  #begun: Promise<void> | undefined

  constructor(
    private readonly manifest: Manifest,
    private readonly journal: Journal,
    private readonly memoryLimitBytes: number,
  ) {
    super()
  }

  /** All of it is on disk. */
  get present(): Sighting {
    const { folderId, runs, catalogSaves } = this.manifest.contents
    return { folderId, run: runs.at(-1)?.id, position: this.journal.lastFrame + catalogSaves }
  }

  /** Whether this folder has all that it had then. A sighting of another folder says nothing of this one. */
  includes({ folderId, run, position }: Sighting): boolean {
    const { runs } = this.manifest.contents
    if (folderId !== this.present.folderId) return true
    const at = runs.findIndex(({ id }) => id === run)
    // Of a run that is no longer listed, or of the time before the first.
    if (at < 0 && run !== undefined && runs.length < RUNS_KEPT) return false
    return position <= (runs[at + 1]?.after ?? this.present.position)
  }

  /** Before anything that moves the position. */
  begin(): Promise<void> {
    const { memoryLimitBytes } = this
    const run = () => ({ id: randomId(), after: this.present.position })
    return (this.#begun ??= this.manifest
      .update(({ runs }) => ({ runs: [...runs, run()].slice(-RUNS_KEPT), memoryLimitBytes }))
      .catch((error: unknown) => {
        this.#begun = undefined
        throw error
      }))
  }
}
