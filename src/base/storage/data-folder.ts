// One rank's data folder. Apart from a migration, nothing in it changes until the rank has joined its cluster.
import { existsSync, readdirSync, statSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { dirname, join, resolve } from 'node:path'
import type { BaseLogger } from 'pino'
import type { ShardMemory } from '../addon/shards.js'
import type { Budget } from '../budget.js'
import type { Entry, Snapshot, SnapshotStore } from '../catalog/snapshot.js'
import { KeysInMemory } from '../idempotency/memory.js'
import type { LogEntry, Position } from '../replication/protocol.js'
import { Committer } from './committer.js'
import { Compactor, MARGIN_BYTES } from './compactor.js'
import { codeOf, diskFull, refusalOf, unreadable } from './faults.js'
import { changeFolder, freeBytes, makeFolder } from './files.js'
import { FORMAT, LABEL_FILE, type Owner, readLabel, writeLabel } from './folder-label.js'
import { lockFolder } from './folder-lock.js'
import { type Place, historyOf } from './journal-scan.js'
import { Journal } from './journal.js'
import { Lineage } from './lineage.js'
import {
  type Contents,
  type CopyRecord,
  MANIFEST_FILE,
  Manifest,
  emptyContents,
  randomId,
  readManifest,
} from './manifest.js'
import { StoredCopy } from './stored-copy.js'
import { DurableLog } from './write-log.js'

/** Made by the user, to take a folder that has gone back in time as it is. It counts once. */
export const ACCEPT_OLDER_FILE = 'accept-older'
const PROGRESS_EVERY_MS = 2000

export interface FolderOptions extends Owner {
  memoryLimitBytes: number
  budget: Budget
  log: BaseLogger
}

export class DataFolder implements SnapshotStore {
  readonly totals = { commits: 0, committedBytes: 0, checkpoints: 0, failedCheckpoints: 0 }
  /** By table id, how many of this rank's shards of it the folder lacks. */
  readonly lostShards = new Map<string, number>()
  /** This start has taken it as it is, though it may have gone back in time. */
  isAcceptedOlder = false
  readonly lineage: Lineage
  readonly #manifest: Manifest
  readonly #journal: Journal
  readonly #copies = new Map<number, StoredCopy>()
  readonly #compactor: Compactor
  readonly #committer = new Committer(async (entries) => {
    const waiting = entries.filter(({ admitted }) => !admitted)
    if (waiting.length > 0) await this.#compactor.admit(waiting)
    await this.lineage.begin()
    await this.#journal.commit(entries)
    this.totals.commits++
    for (const { bytes } of entries) this.totals.committedBytes += bytes
    this.lineage.emit('advanced')
  })
  readonly #tables: string
  #laidOut: Promise<void> | undefined

  private constructor(
    readonly path: string,
    private readonly options: FolderOptions,
    contents: Contents,
  ) {
    const { rank, log, memoryLimitBytes } = options
    this.#tables = join(path, 'tables')
    const manifest = (this.#manifest = new Manifest(path, contents))
    const journal = (this.#journal = new Journal(join(path, 'journal'), contents.firstFrame))
    this.lineage = new Lineage(manifest, journal, memoryLimitBytes)
    for (const record of contents.copies)
      this.#copies.set(record.number, new StoredCopy(this.#tables, record))
    const beginChanging = () => this.lineage.begin()
    this.#compactor = new Compactor({
      path,
      rank,
      journal,
      manifest,
      copies: this.#copies,
      freeBytes: () => this.#freeBytes(),
      beginChanging,
      totals: this.totals,
      log,
    })
  }

  static async open(path: string, options: FolderOptions): Promise<DataFolder> {
    lockFolder(path)
    const wayOut = `move ${path} away to start this rank empty, without its share of every table`
    const has = (name: string) => existsSync(join(path, name))
    try {
      const holdsData = [MANIFEST_FILE, 'journal', 'tables', 'weights', 'catalog'].some(has)
      const format = holdsData || has(LABEL_FILE) ? readLabel(path, options, wayOut) : FORMAT
      if (!holdsData) return new DataFolder(path, options, emptyContents(options.memoryLimitBytes))
      if (format < FORMAT) await (await import('./format-1.js')).migrate(path, options, wayOut)
      const folder = new DataFolder(path, options, readManifest(path, wayOut))
      await folder.#load(wayOut)
      return (await folder.#migrateLatecomers()) ? await folder.#reopen(wayOut) : folder
    } catch (error) {
      throw unreadable(error, path)
    }
  }

  /** Whether the memory limit is one under which all this has been held. */
  get hasFitted(): boolean {
    return this.#manifest.contents.memoryLimitBytes <= this.options.memoryLimitBytes
  }

  /** Once the rank has joined: finishes what a crash interrupted, and lets the journal be compacted. */
  async start(): Promise<void> {
    const { log } = this.options
    try {
      await rm(join(this.path, 'catalog'), { recursive: true, force: true })
      if (this.#copies.size > 0) await this.#journal.layOut()
      await this.#journal.removeBefore(this.#manifest.contents.firstFrame)
      for (const copy of this.#copies.values()) {
        if (copy.loaded) await copy.removeUnusedFiles()
        else if (copy.record.partial) await this.eraseShard(copy.record.table, copy.record.shard)
        else if (this.lostShards.has(copy.record.table)) continue
        else if (!existsSync(copy.folder)) await this.eraseTable(copy.record.table)
        else if (copy.record.checkpoint || copy.loggedBytes > 0)
          log.warn(`${copy.folder} is of no table in the catalog; remove it if its rows are not wanted`)
      }
    } catch (error) {
      log.warn({ reason: (error as Error).message }, 'unused files were not removed')
    }
    this.#compactor.start()
  }

  close(): Promise<void> {
    return this.#journal.close()
  }

  loadCatalog(): Snapshot | undefined {
    return this.#manifest.contents.catalog ?? undefined
  }

  saveCatalog(catalog: Snapshot): Promise<void> {
    return this.#changing(async () => {
      await this.#manifest.update(({ catalogSaves }) => ({ catalog, catalogSaves: catalogSaves + 1 }))
      this.lineage.emit('advanced')
    })
  }

  /** With `position`, the copy is partial until it is `completed`. */
  createShard(
    { id }: Pick<Entry, 'id'>,
    shard: number,
    memory: ShardMemory,
    position?: Position,
  ): Promise<DurableLog> {
    return this.#changing(async () => {
      await this.#journal.layOut()
      await makeFolder(this.#tables)
      if (this.#freeBytes() < MARGIN_BYTES) throw diskFull(this.options.rank)
      await makeFolder(join(this.#tables, id))
      const record: CopyRecord = { number: 0, table: id, shard, checkpoint: null, partial: position && true }
      await this.#manifest.update(({ copies, copiesMade }) => {
        record.number = copiesMade + 1
        return { copies: [...copies, record], copiesMade: record.number }
      }, true)
      const copy = new StoredCopy(this.#tables, record, position)
      copy.loaded = { memory, keys: new KeysInMemory(this.options.budget) }
      copy.applied()
      this.#copies.set(record.number, copy)
      return this.#logOf(copy)
    })
  }

  hasShard(id: string, shard: number): boolean {
    const copy = this.#copyOf(id, shard)
    return copy !== undefined && !copy.record.partial && existsSync(copy.folder)
  }

  /** For a shard that has no other copy: if it is not here, it is counted as lost. */
  findShard({ id, name }: Entry, shard: number): boolean {
    if (this.hasShard(id, shard)) return true
    this.lostShards.set(id, (this.lostShards.get(id) ?? 0) + 1)
    this.options.log.warn(
      `${this.path} lacks this rank's rows of the table ${name}. If the folder was moved or its disk is not mounted, put it back and restart this rank`,
    )
    return false
  }

  /** With `doubtsLast`, its last entry is given and not applied. */
  async restoreShard(
    { id, name }: Entry,
    shard: number,
    memory: ShardMemory,
    doubtsLast = false,
  ): Promise<{ log: DurableLog; pending?: LogEntry<Buffer> }> {
    const { log, budget } = this.options
    const copy = this.#copyOf(id, shard)!
    const wayOut = `move ${copy.folder} away to start without this rank's rows of the table ${name}`
    const started = performance.now()
    let reported = started
    const onProgress = (source: string, share: number) => {
      if (performance.now() - reported < PROGRESS_EVERY_MS) return
      reported = performance.now()
      log.info(`restoring the table ${name}: ${Math.floor(share * 100)}% of its ${source}`)
    }
    const pending = await copy
      .restore({ memory, keys: new KeysInMemory(budget) }, { wayOut, doubtsLast, onProgress })
      .catch((error: unknown) => {
        throw unreadable(error, copy.folder)
      })
    log.info(
      `restored ${memory.size.rowCount} rows of the table ${name} in ${Math.round(performance.now() - started)} ms`,
    )
    return { log: this.#logOf(copy), pending }
  }

  /** Tells a copy from any other that this rank has had, or will have. */
  incarnationOf({ record }: StoredCopy): string {
    return `${this.#manifest.contents.folderId}.${record.number}`
  }

  /** For entries that are then `admitted`. Throws DISK_FULL or BUSY. */
  admit({ record }: StoredCopy, bytes: number): Promise<void> {
    return this.#compactor.admit([{ copy: record.number, bytes }])
  }

  /** Those after `seq` that the journal has, in order. */
  async entriesOf({ record }: StoredCopy, seq: number): Promise<Place[]> {
    return historyOf(await this.#journal.placesOf((id) => id.copy === record.number && id.seq > seq))
  }

  /** For a partial copy that has all its rows. */
  complete(copy: StoredCopy): Promise<void> {
    return this.#changing(() => copy.checkpoint(this.#manifest, () => {}, true))
  }

  /** For a copy that is closed, or was never restored. */
  async eraseShard(id: string, shard: number): Promise<void> {
    const copy = this.#copyOf(id, shard)
    if (!copy) return
    const { number } = copy.record
    await this.#changing(() =>
      this.#manifest.update(({ copies }) => ({ copies: copies.filter((each) => each.number !== number) })),
    )
    this.#copies.delete(number)
    if (existsSync(copy.folder)) await copy.removeFiles()
    void this.#compactor.tidy()
  }

  /** May be repeated. The files go first, as that needs no room; a copy without them counts as lost. */
  async eraseTable(id: string): Promise<void> {
    this.lostShards.delete(id)
    const folder = join(this.#tables, id)
    if (existsSync(folder)) await changeFolder(this.#tables, () => rm(folder, { recursive: true }))
    const numbers = [...this.#copies]
      .filter(([, { record }]) => record.table === id)
      .map(([number]) => number)
    if (numbers.length === 0) return
    for (const number of numbers) this.#copies.delete(number)
    // If there is no room even for this, the next start does it.
    await this.#manifest
      .update(({ copies }) => ({ copies: copies.filter(({ table }) => table !== id) }))
      .catch(() => {})
    void this.#compactor.tidy()
  }

  async #load(wayOut: string): Promise<void> {
    // What the last process renamed may not be on disk yet, and is about to be relied on.
    await changeFolder(this.path)
    const onEntry = (place: Place) => this.#copies.get(place.copy)?.found(place)
    if (this.#manifest.contents.copiesMade > 0) await this.#journal.load({ wayOut, onEntry })
    this.#laidOut = Promise.resolve()
    const acceptance = join(this.path, ACCEPT_OLDER_FILE)
    if (!existsSync(acceptance)) return
    await this.#manifest.update(() => ({ folderId: randomId() }))
    await changeFolder(this.path, () => rm(acceptance))
    this.isAcceptedOlder = true
    this.options.log.warn(`${this.path} is taken as it is, whatever other ranks have seen of it`)
  }

  /** Tables of format 1 whose folders were away when the rest was migrated. */
  async #migrateLatecomers(): Promise<boolean> {
    const known = new Set(this.#manifest.contents.copies.map(({ table }) => table))
    const ids = existsSync(this.#tables) ? readdirSync(this.#tables) : []
    const late = ids.filter((id) => !known.has(id) && existsSync(join(this.#tables, id, 'data.mdb')))
    if (late.length === 0) return false
    await this.lineage.begin()
    await (
      await import('./format-1.js')
    ).migrateTables(this.path, late, this.options.rank, this.#manifest, this.#journal)
    return true
  }

  async #reopen(wayOut: string): Promise<DataFolder> {
    await this.close()
    const folder = new DataFolder(this.path, this.options, this.#manifest.contents)
    await folder.#load(wayOut)
    return folder
  }

  /** Either folder may be a link to another disk. */
  #freeBytes(): number {
    const tables = existsSync(this.#tables) ? this.#tables : this.path
    return Math.min(freeBytes(join(this.path, 'journal')), freeBytes(tables))
  }

  #copyOf(id: string, shard: number): StoredCopy | undefined {
    return [...this.#copies.values()].find(({ record }) => record.table === id && record.shard === shard)
  }

  #logOf(copy: StoredCopy): DurableLog {
    return new DurableLog(copy, (entries) =>
      this.#committer.append(entries).catch((error: unknown) => {
        throw refusalOf(error, this.options.rank)
      }),
    )
  }

  async #changing<T>(change: () => Promise<T>): Promise<T> {
    try {
      await (this.#laidOut ??= this.#layOut().catch((error: unknown) => {
        this.#laidOut = undefined
        throw error
      }))
      await this.lineage.begin()
      return await change()
    } catch (error) {
      throw refusalOf(error, this.options.rank)
    }
  }

  /** The folder itself and those above it may be new too. */
  async #layOut(): Promise<void> {
    const { dev } = statSync(this.path)
    for (let path = resolve(this.path); path !== dirname(path) && statSync(dirname(path)).dev === dev;) {
      await changeFolder((path = dirname(path))).catch((error: unknown) => {
        if (codeOf(error) !== 'EACCES') throw error
      })
    }
    await writeLabel(this.path, this.options)
  }
}
