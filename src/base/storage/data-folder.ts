// One rank's data folder. Nothing is written to it until the rank has joined its cluster.
import { randomBytes } from 'node:crypto'
import {
  accessSync,
  chmodSync,
  constants,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  statSync,
} from 'node:fs'
import { mkdir, rename, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import type { BaseLogger } from 'pino'
import { tryLock } from '../addon/process.js'
import type { ShardMemory } from '../addon/shards.js'
import type { TableShape } from '../addon/layout.js'
import { EMPTY_SNAPSHOT, type Entry, type Snapshot, type SnapshotStore } from '../catalog/snapshot.js'
import { StartError } from '../../contract/errors.js'
import { DurableLog, type StorageTotals } from './durable-log.js'
import { diskFull, isOutOfSpace } from './faults.js'
import { freeBytes, syncFolder, writeWhole } from './files.js'
import { LABEL_FILE, type Owner, checkLabel, writeLabel } from './folder-label.js'
import { Journal } from './journal.js'
import { Records, jsonPut } from './records.js'

const CATALOG = Buffer.from('catalog')
/** Given up when the disk is full, so that the catalog can still record a drop. */
const RESERVE_BYTES = 1 << 20
const PROGRESS_EVERY_MS = 2000

const OTHERS = 0o077

/** The folder goes last, so that a start which is cut short does it again. */
function closeToOthers(folder: string): void {
  if ((statSync(folder).mode & OTHERS) === 0) return
  const inside = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isSymbolicLink())
    .map(({ parentPath, name }) => join(parentPath, name))
  for (const path of [...inside, folder]) chmodSync(path, statSync(path).mode & ~OTHERS)
}

function lock(path: string): void {
  try {
    // For every file and folder from here on, LMDB's too.
    process.umask(OTHERS)
    mkdirSync(path, { recursive: true })
    accessSync(path, constants.R_OK | constants.W_OK)
    if (tryLock(openSync(path, 'r'))) return closeToOthers(path)
  } catch (error) {
    throw new StartError(
      `cannot keep data in ${path} (${(error as Error).message}); choose another --data-dir`,
    )
  }
  throw new StartError(`${path} is in use by another hcomd process; stop it, or choose another --data-dir`)
}

export class DataFolder implements SnapshotStore {
  readonly totals: StorageTotals = { commits: 0, committedBytes: 0, checkpoints: 0, failedCheckpoints: 0 }
  #catalog: Records | undefined
  #laidOut: Promise<void> | undefined
  readonly #tables: string
  readonly #reserve: string

  constructor(
    readonly path: string,
    private readonly owner: Owner,
    private readonly log: BaseLogger,
  ) {
    this.#tables = join(path, 'tables')
    this.#reserve = join(path, 'reserve')
    lock(path)
    const wayOut = `move ${path} away to start this rank empty, without its share of every table`
    const has = (name: string) => existsSync(join(path, name))
    if (has(LABEL_FILE) || has('catalog') || has('tables')) checkLabel(path, owner, wayOut)
    if (has('catalog') || has('tables')) this.#catalog = Records.open(join(path, 'catalog'), wayOut)
  }

  loadCatalog(): Snapshot | undefined {
    const catalog = this.#catalog
    const snapshot = catalog?.atStart(() => catalog.requireJson<Snapshot>(CATALOG))
    for (const { kind, spec } of snapshot?.entries ?? [])
      if (kind === 'table') (spec as TableShape).shardCount = this.owner.worldSize
    return snapshot
  }

  saveCatalog(snapshot: Snapshot): Promise<void> {
    const save = () => this.#catalog!.put([jsonPut(CATALOG, snapshot)])
    return this.#writing(async () => {
      await this.#keepReserve()
      await save().catch(async (error: unknown) => {
        if (!isOutOfSpace(error)) throw error
        await rm(this.#reserve, { force: true })
        await save()
      })
    })
  }

  createShard({ id, spec }: Entry<TableShape>, _shard: number, memory: ShardMemory): Promise<DurableLog> {
    return this.#writing(async () => {
      // LMDB maps its lock file, and touching a page that the disk has no room for is fatal.
      if ((await freeBytes(this.path)) < RESERVE_BYTES) throw diskFull(this.owner.rank)
      const folder = join(this.#tables, id)
      await mkdir(folder)
      const journal = await Journal.create(folder)
      await Promise.all([folder, this.#tables].map(syncFolder))
      return this.#logOf(folder, spec, memory, journal)
    })
  }

  findShard({ id }: Pick<Entry, 'id'>, _shard?: number): boolean {
    return existsSync(join(this.#tables, id))
  }

  async restoreShard(
    { id, name, spec }: Entry<TableShape>,
    _shard: number,
    memory: ShardMemory,
  ): Promise<DurableLog> {
    const folder = join(this.#tables, id)
    const wayOut = `move ${folder} away to start without this rank's rows of the table ${name}`
    const log = this.#logOf(folder, spec, memory, Journal.open(folder, wayOut))
    const started = performance.now()
    let reported = started
    await log.restore(wayOut, (source, share) => {
      if (performance.now() - reported < PROGRESS_EVERY_MS) return
      reported = performance.now()
      this.log.info(`restoring the table ${name}: ${Math.floor(share * 100)}% of its ${source}`)
    })
    const ms = Math.round(performance.now() - started)
    this.log.info(`restored ${memory.size.rowCount} rows of the table ${name} in ${ms} ms`)
    return log
  }

  async eraseTable(id: string): Promise<void> {
    if (!this.findShard({ id })) return
    await rm(join(this.#tables, id), { recursive: true })
    await this.#keepReserve()
  }

  #logOf(folder: string, shape: TableShape, memory: ShardMemory, journal: Journal): DurableLog {
    const identity = { shape, ...this.owner }
    return new DurableLog({ folder, identity, memory, journal, totals: this.totals, log: this.log })
  }

  async #writing<T>(write: () => Promise<T>): Promise<T> {
    try {
      await (this.#laidOut ??= this.#layOut().catch((error: unknown) => {
        this.#laidOut = undefined
        throw error
      }))
      return await write()
    } catch (error) {
      throw isOutOfSpace(error) ? diskFull(this.owner.rank) : error
    }
  }

  /** In an order that a crash may interrupt anywhere. */
  async #layOut(): Promise<void> {
    if (!this.#catalog) {
      if ((await freeBytes(this.path)) < RESERVE_BYTES) throw diskFull(this.owner.rank)
      await writeLabel(this.path, this.owner)
      const [folder, draft] = [join(this.path, 'catalog'), join(this.path, 'catalog.tmp')]
      await rm(draft, { recursive: true, force: true })
      const records = Records.create(draft)
      await records.put([jsonPut(CATALOG, EMPTY_SNAPSHOT)]).finally(() => records.close())
      await syncFolder(draft)
      await rename(draft, folder)
      await Promise.all([this.path, dirname(this.path), dirname(dirname(this.path))].map(syncFolder))
      this.#catalog = Records.create(folder)
    }
    if (await mkdir(this.#tables, { recursive: true })) await syncFolder(this.path)
  }

  async #keepReserve(): Promise<void> {
    if (existsSync(this.#reserve) || (await freeBytes(this.path)) < 2 * RESERVE_BYTES) return
    // Random, so that a file system that compresses cannot shrink it.
    await writeWhole(this.#reserve, (file) => file.writeFile(randomBytes(RESERVE_BYTES))).catch(
      (error: unknown) => {
        if (!isOutOfSpace(error)) throw error
      },
    )
  }
}
