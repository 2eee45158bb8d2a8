// What a primary gives one learner: the entries that it lacks or else all rows, and then what has been committed since.
// A page is newer than the entries before it, and entries hold resulting rows, so taking all in order ends at the primary's rows.
import { setTimeout as sleep } from 'node:timers/promises'
import type { Budget, Hold } from '../../../base/budget.js'
import type { Position } from '../../../base/replication/protocol.js'
import { encodeChanges, encodeEntry } from '../../../base/storage/shard-entry.js'
import { columnsOf } from '../../../base/addon/layout.js'
import { HcomdError } from '../../../contract/errors.js'
import type { Shard } from '../shard.js'
import type { Entry } from './local-copy.js'
import type { ShardDriver } from './shard-driver.js'

/** An entry, or without a position a page. */
export interface Item extends Partial<Position> {
  buffers: Uint8Array[]
}

/** A write to the shard waits for at most one page to be copied. */
const PAGE_BYTES = 1 << 20
const BATCH_BYTES = 4 << 20
const MOST_BACKLOG_BYTES = 384 << 20
const IDLE_MS = 30_000
/** For which writes are held back, so that the learner can draw level and join. */
const CLOSING_MS = 1000

export function bytesOfItem({ buffers }: Item): number {
  return buffers.reduce((sum, { length }) => sum + length, 0)
}

function itemOf({ term, seq, data }: Entry): Item {
  return { term, seq, buffers: data ? [data] : [] }
}

async function* pagesOf({ memory, log }: Shard): AsyncGenerator<Item> {
  for (const keyRecords of log.keys.records()) yield { buffers: encodeChanges(memory, [], keyRecords) }
  for (let position: number | undefined = 0; position !== undefined;) {
    const columns = columnsOf(memory.shape).map(({ name }) => name)
    const { next, ...batch } = await memory.scanRecords(position, PAGE_BYTES)
    const changes = [{ kind: 'set' as const, ...batch }]
    yield {
      buffers: encodeEntry({ columns, rowCount: 0, indexSlots: 0, keyRecords: new Uint8Array(), changes }),
    }
    position = next
  }
}

export class Feed {
  /** What comes before the backlog, until it is all given. */
  #base: Iterator<Item> | AsyncIterator<Item> | undefined
  #givesPages = false
  #backlog: Item[] = []
  readonly #hold: Hold
  readonly #idle = setTimeout(() => this.close(), IDLE_MS).unref()

  constructor(
    readonly driver: ShardDriver,
    private readonly rank: number,
    private readonly term: number,
    private readonly budget: Budget,
    private readonly onClosed: () => void,
  ) {
    this.#hold = budget.take('queuedWriteBytes')
  }

  /** `from` is where the learner's copy stands. Gives where a new one must begin, if that copy cannot be used. */
  async open(from: Position | undefined): Promise<Position | undefined> {
    const { driver } = this
    this.#requireTeaching()
    const { applied } = driver.log!
    driver.listeners.add(this.#onEntry)
    const isPrefix = from && from.term >= driver.latest!.record.since
    const entries = isPrefix && (await driver.copy!.entriesBetween(from.seq, applied.seq))
    this.#givesPages = !entries
    this.#base = entries
      ? (function* () {
          for (const entry of entries) yield itemOf(entry)
        })()
      : pagesOf(driver.copy!.shard)
    return entries ? undefined : applied
  }

  /** One at a time. `hasAll` once only new entries can follow. With `closing`, none can, for a moment. */
  async pull(closing: boolean): Promise<{ items: Item[]; hasAll: boolean }> {
    this.#requireTeaching()
    this.#idle.refresh()
    if (closing) return { items: await this.#holdWrites(), hasAll: true }
    const items = this.#givesPages || !this.#base ? this.#takeBacklog() : []
    for (let bytes = 0; this.#base && bytes < BATCH_BYTES;) {
      const next = await this.#base.next()
      if (next.done) this.#base = undefined
      else bytes += bytesOfItem(items[items.push(next.value) - 1]!)
    }
    return { items, hasAll: !this.#base }
  }

  close(): void {
    clearTimeout(this.#idle)
    this.driver.listeners.delete(this.#onEntry)
    this.#takeBacklog()
    this.onClosed()
  }

  get #isTeaching(): boolean {
    return !this.driver.closed && this.driver.replica?.mayTeach(this.rank, this.term) === true
  }

  #requireTeaching(): void {
    if (!this.#isTeaching) throw this.driver.notServed()
  }

  readonly #onEntry = (entry: Entry): void => {
    const bytes = entry.data?.length ?? 0
    if (this.#hold.bytes > MOST_BACKLOG_BYTES || this.budget.refusal(this.#hold.share, bytes))
      return this.close()
    this.#hold.resize(this.#hold.bytes + bytes)
    this.#backlog.push(itemOf(entry))
  }

  #takeBacklog(): Item[] {
    this.#hold.release()
    return this.#backlog.splice(0)
  }

  #holdWrites(): Promise<Item[]> {
    return new Promise((resolve, reject) => {
      const holding = this.driver.copy!.shard.betweenWrites(async () => {
        if (!this.driver.listeners.has(this.#onEntry))
          throw new HcomdError('BUSY', 'the learner fell too far behind')
        resolve(this.#takeBacklog())
        this.close()
        for (const end = performance.now() + CLOSING_MS; this.#isTeaching && performance.now() < end;)
          await sleep(1)
      })
      holding.catch(reject)
    })
  }
}
