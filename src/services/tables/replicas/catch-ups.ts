// Brings this rank's copy of a shard level with its primary, by pulling from a feed there.
import { setTimeout as sleep } from 'node:timers/promises'
import type { Cluster, DataMethod } from '../../../base/cluster/cluster.js'
import type { Log, Position } from '../../../base/replication/protocol.js'
import { Limiter } from '../../../base/serial.js'
import { HcomdError } from '../../../contract/errors.js'
import { Feed, bytesOfItem } from './feed.js'
import type { Entry, LocalCopy } from './local-copy.js'
import type { ShardDriver } from './shard-driver.js'

export interface CatchUpHost {
  driverOf(id: string, shard: number): ShardDriver
  /** With a position, an empty copy that is partial. Without, none. */
  replaceCopy(driver: ShardDriver, position?: Position): Promise<void>
  onFailure(driver: ShardDriver, error: unknown): void
}

interface Batch {
  items: (Partial<Position> & { bytes: number })[]
  hasAll: boolean
  /** The primary's last entry. */
  seq: number
}

/** More would only take the cores from lookups. */
const AT_ONCE = 2
/** Writes are held back while a batch of about this size is taken. */
const LAST_BATCH_BYTES = 1 << 20
/** Writers that keep the batches larger are held back all the same, after so many. */
const MOST_LATE_BATCHES = 8
const CHECKPOINT_POLL_MS = 10
/** After a failure that will not pass by itself, such as a lack of memory. */
const REST_MS = 10_000

export class CatchUps {
  /** By how many entries each copy that is catching up was last behind. */
  readonly lags = new Map<ShardDriver, number>()
  readonly #feeds = new Map<number, Feed & { learner?: number }>()
  #lastFeed = 0
  readonly #limiter = new Limiter(AT_ONCE)
  readonly #running = new Map<ShardDriver, Promise<unknown>>()
  readonly #open: DataMethod<
    { id: string; shard: number; term: number; from?: Position },
    { feed: number; begin?: Position }
  >
  readonly #pull: DataMethod<{ feed: number; closing: boolean }, Batch>
  readonly #close: (rank: number, feed: number) => void

  constructor(
    cluster: Cluster,
    private readonly host: CatchUpHost,
  ) {
    const feeds = this.#feeds
    this.#open = cluster.dataMethod('replicas.open', async ({ id, shard, term, from }, _, learner) => {
      // From the clock, so that a learner cannot pull from the feed of a later process.
      const number = (this.#lastFeed = Math.max(this.#lastFeed + 1, Date.now()))
      const feed = new Feed(host.driverOf(id, shard), learner, term, cluster.budget, () =>
        feeds.delete(number),
      )
      feeds.set(number, Object.assign(feed, { learner }))
      return { result: { feed: number, begin: await closingOnFailure(feed, feed.open(from)) } }
    })
    this.#pull = cluster.dataMethod('replicas.pull', async ({ feed: number, closing }) => {
      const feed = feeds.get(number)
      if (!feed) throw new HcomdError('BUSY', 'the learner fell too far behind')
      const { items, hasAll } = await closingOnFailure(feed, feed.pull(closing))
      const sizes = items.map((item) => ({ term: item.term, seq: item.seq, bytes: bytesOfItem(item) }))
      const result = { items: sizes, hasAll, seq: feed.driver.log?.applied.seq ?? 0 }
      return { result, payload: Buffer.concat(items.flatMap(({ buffers }) => buffers)) }
    })
    this.#close = cluster.notice('replicas.close', (number: number) => feeds.get(number)?.close())
    cluster.membership.on('parted', ({ rank }) =>
      feeds.forEach((feed) => feed.learner === rank && feed.close()),
    )
  }

  /** Gives what the copy has afterwards. */
  async run(driver: ShardDriver, from: number, term: number): Promise<{ log?: Log<Buffer>; ok: boolean }> {
    const progress = { log: driver.log }
    try {
      await this.#limiter.run(() => {
        const running = this.#catchUp(driver, from, term, progress)
        this.#running.set(driver, running)
        return running.finally(() => this.#running.delete(driver))
      })
      return { ...progress, ok: true }
    } catch (error) {
      if (driver.closed || (error instanceof HcomdError && (error.retryable || error.code === 'NOT_FOUND')))
        return { ...progress, ok: false }
      this.host.onFailure(driver, error)
      return sleep(REST_MS, { ...progress, ok: false }, { ref: false })
    } finally {
      this.lags.delete(driver)
    }
  }

  /** For a driver that is closed. Afterwards nothing here touches its copy. */
  async stop(driver: ShardDriver): Promise<void> {
    for (const feed of this.#feeds.values()) if (feed.driver === driver) feed.close()
    await this.#running.get(driver)?.catch(() => {})
  }

  /** `progress` has no log while the copy is partial. */
  async #catchUp(
    driver: ShardDriver,
    from: number,
    term: number,
    progress: { log?: Log<Buffer> },
  ): Promise<void> {
    const requireWanted = () => {
      if (driver.closed || driver.latest!.record.term !== term) throw driver.notServed()
    }
    requireWanted()
    const opening = { id: driver.table.id, shard: driver.number, term, from: progress.log?.applied }
    const { feed, begin } = (await this.#open(from, opening)).result
    const pull = (closing: boolean) => {
      const pulling = this.#pull(from, { feed, closing })
      pulling.catch(() => {})
      return pulling
    }
    let completing: Promise<void> | undefined
    try {
      requireWanted()
      if (begin) {
        progress.log = undefined
        await this.host.replaceCopy(driver, begin)
      }
      const copy = driver.copy!
      let log = progress.log ?? copy.firstLog
      for (let next = pull(false), closing = false, late = 0; ;) {
        const { result, payload } = await next
        requireWanted()
        const isLast = closing
        closing =
          result.hasAll &&
          progress.log !== undefined &&
          (payload.length < LAST_BATCH_BYTES || ++late > MOST_LATE_BATCHES)
        if (!isLast) next = pull(closing)
        const applied = await take(copy, result, payload)
        if (applied) log = { incarnation: log.incarnation, applied }
        progress.log &&= log
        this.lags.set(driver, result.seq - log.applied.seq)
        if (isLast) return
        if (progress.log || !result.hasAll) continue
        completing ??= copy.complete().then(() => void (progress.log = log))
        await Promise.race([completing, sleep(CHECKPOINT_POLL_MS)])
      }
    } catch (error) {
      this.#close(from, feed)
      await completing?.catch(() => {})
      if (!progress.log) await this.host.replaceCopy(driver)
      throw error
    }
  }
}

function closingOnFailure<T>(feed: Feed, work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    feed.close()
    throw error
  })
}

/** Pages are not journalled; the copy's first checkpoint has them. Gives the last entry's position, if there is one. */
async function take(copy: LocalCopy, batch: Batch, payload: Uint8Array): Promise<Position | undefined> {
  let at = payload.byteOffset
  const items = batch.items.map(({ bytes, ...position }) => {
    const data = Buffer.from(payload.buffer, (at += bytes) - bytes, bytes)
    return { ...position, data: bytes > 0 ? data : undefined }
  })
  if (items.length === 0) return undefined
  const entries = items.filter((item) => item.seq !== undefined) as Entry[]
  await copy.shard.betweenWrites(async () => {
    await copy.reserve(items)
    if (entries.length > 0) await copy.admit(entries.reduce((sum, { data }) => sum + (data?.length ?? 0), 0))
    await copy.journal(entries)
    if (await copy.apply(items)) await copy.shard.memory.compact().catch(() => {})
  })
  const last = entries.at(-1)
  return last && { term: last.term, seq: last.seq }
}
