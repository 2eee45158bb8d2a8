// Brings this rank level with the ledger, by itself: from a rank on its server, from its disk, or over the network.
import { randomInt } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { BaseLogger } from 'pino'
import type { Cluster } from '../../base/cluster/cluster.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import { HcomdError } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { Courier, Parcel } from './courier.js'
import type { Holdings } from './holdings.js'
import type { FileWork, ImageFiles } from './image-files.js'
import type { Ledger, WeightsEntry } from './ledger.js'
import type { Stock } from './stock.js'

const FIRST_RETRY_MS = 50
const LONGEST_RETRY_MS = 5000
/** For a rank of this server that is fetching the same image. At random, as two may have begun together. */
const MOST_DEFERRAL_MS = 100

export interface WeightsParts {
  cluster: Cluster
  jobs: Jobs
  ledger: Ledger
  holdings: Holdings
  files: ImageFiles
  courier: Courier
  stock: Stock
}

/** Of one name. */
interface Progress {
  /** The ledger's entry as of the last pass that left nothing to do. */
  level?: string
  running: boolean
  again: boolean
  retryMs: number
  timer?: NodeJS.Timeout
  trouble?: string
}

export class CatchUp {
  readonly #progress = new Map<string, Progress>()
  #closed = false

  constructor(
    private readonly parts: WeightsParts,
    private readonly log: BaseLogger,
  ) {}

  /** Once this rank has joined. */
  start(): void {
    this.parts.ledger.entries.onChange(() => this.#review())
    this.parts.cluster.on('state', (_, state) => state === 'up' && this.#review())
    this.#review()
  }

  close(): void {
    this.#closed = true
  }

  /** Why the last try failed. */
  troubleWith(id: string): string | undefined {
    return this.#progress.get(id)?.trouble
  }

  #review(): void {
    const { cluster, ledger } = this.parts
    const entries = ledger.entries.list().filter(({ spec }) => spec.ranks.includes(cluster.rank))
    const ids = new Set(entries.map(({ id }) => id))
    for (const id of this.#progress.keys()) if (!ids.has(id)) this.#progress.delete(id)
    for (const { id, spec } of entries) {
      const progress = this.#progress.get(id) ?? { running: false, again: false, retryMs: 0 }
      this.#progress.set(id, progress)
      progress.retryMs = FIRST_RETRY_MS
      if (progress.level !== JSON.stringify(spec)) void this.#run(id, progress)
    }
  }

  async #run(id: string, progress: Progress): Promise<void> {
    progress.again = true
    if (progress.running) return
    progress.running = true
    clearTimeout(progress.timer)
    for (let entry; progress.again && !this.#closed && (entry = this.parts.ledger.entries.withId(id));) {
      progress.again = false
      if (await this.#pass(entry, progress)) progress.level = JSON.stringify(entry.spec)
      else if (!progress.again) {
        progress.timer = setTimeout(() => void this.#run(id, progress), progress.retryMs).unref()
        progress.retryMs = Math.min(2 * progress.retryMs, LONGEST_RETRY_MS)
      }
    }
    progress.running = false
  }

  /** Whether nothing is left to do. The newest comes first, and memory before the disk. */
  async #pass(entry: WeightsEntry, progress: Progress): Promise<boolean> {
    const { ledger, holdings, files } = this.parts
    const { id, name, spec } = entry
    const kept = spec.versions.toReversed()
    const troubles: HcomdError[] = []
    const attempt = (work: Promise<void>, image?: string): Promise<unknown> =>
      work.catch(
        (error: unknown) => (!image || holdings.wants(id, image)) && troubles.push(HcomdError.from(error)),
      )

    if (spec.durable) await attempt(files.prune(id, () => ledger.entries.withId(id)?.spec))
    for (const facts of kept) await attempt(this.#obtain(entry, { id, facts }), facts.image)
    for (const facts of spec.durable ? kept : []) {
      const image = holdings.find(id, facts.image)
      if (image) await attempt(files.store(this.#fileWork({ id, facts }), image), facts.image)
    }
    const [trouble] = troubles
    if (trouble && trouble.message !== progress.trouble && !this.#closed)
      this.log.warn({ err: trouble.cause }, `the weights ${name} are not all here yet: ${trouble.message}`)
    progress.trouble = trouble?.message
    return !trouble && kept.every(({ image }) => holdings.find(id, image))
  }

  /** Leaves the image missing if no rank in reach has it. One rank of a server fetches it, and the others share that. */
  async #obtain(entry: WeightsEntry, parcel: Parcel): Promise<void> {
    const { cluster, holdings, courier, stock } = this.parts
    const { id } = parcel
    const { image } = parcel.facts
    while (!holdings.find(id, image) && holdings.wants(id, image) && !this.#closed) {
      // Said before the others are asked, so that of two ranks at least one sees the other.
      stock.fetching.set(id, image)
      try {
        const inventories = await stock.survey(entry)
        const holders = inventories.filter(({ inMemory }) => inMemory.includes(image)).map(({ rank }) => rank)
        const isNear = (rank: number): boolean => cluster.linkTo(rank) === 'shm'
        const neighbour = holders.find(isNear)
        if (holdings.find(id, image)) return
        if (neighbour !== undefined) return await courier.share(parcel, neighbour)
        if (!inventories.some(({ rank, fetching }) => isNear(rank) && fetching === image))
          return await this.#fetch(entry, parcel, holders)
      } finally {
        stock.fetching.delete(id)
      }
      await sleep(randomInt(MOST_DEFERRAL_MS))
    }
  }

  async #fetch({ spec }: WeightsEntry, parcel: Parcel, holders: number[]): Promise<void> {
    const { cluster, jobs, holdings, files, courier } = this.parts
    await holdings.freed()
    const stored = spec.durable && (await files.load(this.#fileWork(parcel)))
    if (stored) return holdings.add(parcel.id, parcel.facts.image, stored)
    if (holders.length === 0) return
    // Not HCCL, where a communicator for this pair would push out one that jobs are using.
    const route = courier.route(
      holders[randomInt(holders.length)]!,
      [cluster.rank],
      parcel.facts.bytes,
      'host',
    )
    await jobs.runUnlisted(limits.jobTimeoutMs, (job) => courier.broadcast(job, parcel, route, () => {}))
  }

  #fileWork(parcel: Parcel): FileWork {
    return { ...parcel, onPiece: () => this.parts.holdings.requireWanted(parcel.id, parcel.facts.image) }
  }
}
