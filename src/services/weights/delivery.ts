// A published version's way to every rank that is up. Only then is it committed, so all make it current together.
import { unlessAborted } from '../../base/addon/device.js'
import { onAll } from '../../base/cluster/all-ranks.js'
import type { Method } from '../../base/cluster/cluster.js'
import type { ScriptControl } from '../../base/jobs/request.js'
import { HcomdError, unavailable } from '../../contract/errors.js'
import type { WeightsParts } from './catch-up.js'
import type { Parcel } from './courier.js'
import type { WeightsEntry } from './ledger.js'

const CONFIRM_TIMEOUT_MS = 5000

interface Order extends Parcel {
  /** A rank on the same server that has the image. */
  holder: number
  jobId: string
}

export class Deliveries {
  /** Makes a rank hold the image and, if the weights are durable, store it. */
  readonly #take: Method<Order, void>
  /** Answers once the rank knows of the version, and has freed what that pushed out. */
  readonly #confirm: Method<{ id: string; version: number }, void>

  constructor(private readonly parts: WeightsParts) {
    const { cluster, jobs, ledger, holdings, files, courier } = parts
    this.#take = cluster.method('weights.take', async ({ holder, jobId, ...parcel }) => {
      const { id, facts } = parcel
      await holdings.learnOf(id, facts.image)
      if (!holdings.find(id, facts.image)) await courier.share(parcel, holder)
      holdings.requireWanted(id, facts.image)
      if (!ledger.withId(id).spec.durable) return
      const onPiece = (storedBytes: number): void => {
        holdings.requireWanted(id, facts.image)
        jobs.report(jobId, Math.floor((facts.bytes + storedBytes) / 2))
      }
      await files.store({ ...parcel, onPiece }, holdings.find(id, facts.image)!)
    })
    this.#confirm = cluster.method('weights.confirm', async ({ id, version }) => {
      if ((holdings.versionOf(id) ?? 0) < version) await ledger.entries.catchUp()
      await holdings.freed()
    })
  }

  /** A rank that is lost on the way is skipped, and the delivery goes on with what the others have. */
  async deliver(job: ScriptControl, entry: WeightsEntry, version: number, parcel: Parcel): Promise<void> {
    const { cluster, ledger } = this.parts
    const lost = new Set<number>()
    const isUp = (rank: number): boolean => rank === cluster.rank || cluster.stateOf(rank) === 'up'
    for (;;) {
      const targets = entry.spec.ranks.filter((rank) => isUp(rank) && !lost.has(rank))
      if (targets.length === 0) throw unavailable(entry.spec.ranks)
      job.revise(
        targets.map((rank) => ({ rank, totalBytes: parcel.facts.bytes })),
        { skippedRanks: entry.spec.ranks.filter((rank) => !targets.includes(rank)) },
      )
      const epochs = targets.map((rank) => cluster.epochOf(rank))
      let failure: HcomdError | undefined
      await this.#round(job, entry, version, parcel, targets).catch(
        (error: unknown) => (failure = HcomdError.from(error)),
      )
      job.signal.throwIfAborted()
      const blamed = failure?.code === 'RANK_UNAVAILABLE' ? (failure.facts.ranks ?? []) : []
      const gone = targets.filter(
        (rank, at) =>
          rank !== cluster.rank && (blamed.includes(rank) || cluster.epochOf(rank) !== epochs[at]),
      )
      for (const rank of gone) lost.add(rank)
      if (gone.length > 0) continue
      if (failure) throw failure
      await job.commit(() => ledger.commit({ ...parcel, version }))
      const confirm = (rank: number) =>
        this.#confirm(rank, { id: entry.id, version }, { timeoutMs: CONFIRM_TIMEOUT_MS })
      return void (await Promise.allSettled([...new Set([...targets, cluster.rank])].map(confirm)))
    }
  }

  async #round(
    job: ScriptControl,
    entry: WeightsEntry,
    version: number,
    parcel: Parcel,
    targets: number[],
  ): Promise<void> {
    const { cluster, courier, stock } = this.parts
    const { image, bytes } = parcel.facts
    const onEach = <T>(
      ranks: number[],
      call: (rank: number, timeoutMs: number) => Promise<T>,
    ): Promise<T[]> =>
      unlessAborted(
        job.signal,
        onAll(ranks, (rank) => call(rank, job.remainingMs())),
      )

    const inventories = await onEach([...new Set([cluster.rank, ...targets])], (rank, timeoutMs) =>
      stock.inventoryOf(rank, entry.id, { timeoutMs }),
    )
    const holders = inventories.filter(({ inMemory }) => inMemory.includes(image)).map(({ rank }) => rank)
    if (holders.length === 0)
      throw await stock.whyMissing(this.parts.ledger.withId(entry.id), { version, image })

    const neighboursOf = (rank: number, among: number[]): number[] =>
      among.filter((each) => cluster.serverIdOf(each) === cluster.serverIdOf(rank))
    const receivers = targets.filter(
      (rank) => neighboursOf(rank, [...holders, ...targets])[0] === rank && !holders.includes(rank),
    )
    // For durable weights, the second half of a rank's progress is its disk.
    const arrived = (rank: number, doneBytes: number): void =>
      job.onProgress(rank, entry.spec.durable ? Math.floor(doneBytes / 2) : doneBytes)
    for (const rank of targets) if (neighboursOf(rank, holders).length > 0) arrived(rank, bytes)
    if (receivers.length > 0) {
      const route = courier.route(holders[0]!, receivers, bytes)
      job.revise(
        targets.map((rank) => ({ rank, totalBytes: bytes })),
        { engine: route.engine, algorithm: route.algorithm },
      )
      await courier.broadcast(job, parcel, route, (receiver, doneBytes) => {
        for (const rank of neighboursOf(receiver, targets)) arrived(rank, doneBytes)
      })
    }
    await onEach(targets, (rank, timeoutMs) => {
      const holder = neighboursOf(rank, [...holders, ...receivers])[0]!
      return this.#take(rank, { ...parcel, holder, jobId: job.id }, { timeoutMs })
    })
  }
}
