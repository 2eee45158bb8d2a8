// The device's access to peers' host memory. It tries `hcom`, then `one-sided`; a peer that neither reaches is
// `staged`, which means that its users go over the host links and copy to the device.
import { release } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import type { BaseLogger } from 'pino'
import type { DeviceInfo, RemoteAccessPath } from '../../../schemas/hccl.js'
import type { Device } from '../../base/addon/device.js'
import type { RemoteItems } from '../../base/addon/remote-access.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import type { RankTable } from '../../base/cluster/rank-table/rank-table.js'
import type { TransferType } from '../../contract/collectives.js'
import { limits } from '../../contract/limits.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import { type Family, familyOf } from './chips.js'
import type { Communicators } from './communicators.js'
import { HcomHandshake } from './hcom-handshake.js'
import type { Landing } from './landing.js'
import {
  obstacleBetween,
  obstacleToHcom,
  obstacleToOneSided,
  type RemoteAccessChoice,
  type Site,
} from './obstacles.js'
import { OneSidedHandshake } from './one-sided-handshake.js'
import { covers, type Need, type Path, PATHS, PeerRoutes, type ProvenRoute } from './peer-routes.js'

/** Up to this size Hcom, which takes every rank's slot, is set up at the start. All else waits for its first use. */
const EAGER_WORLD_SIZE = 16
/** How long after a handshake begins its users wait for it, before they go staged. */
const PATIENCE_MS = 5000
const FIRST_RETRY_MS = 50
/** How long a path that has failed in use is left alone. */
const REST_MS = 10_000

export interface RemoteAccessSettings {
  dataDir: string
  rankTable?: RankTable
  remoteAccess: RemoteAccessChoice
}

function betterThan(path: RemoteAccessPath): readonly Path[] {
  return path === 'staged' ? PATHS : PATHS.slice(0, PATHS.indexOf(path))
}

export class RemoteAccess {
  readonly routes: PeerRoutes
  readonly #hcom: HcomHandshake
  readonly #oneSided: OneSidedHandshake
  /** By peer. They resolve when the handshake has ended, or has taken too long to wait for. */
  readonly #connecting = new Map<number, Promise<unknown>>()
  readonly #resting = new Map<number, string>()
  readonly #movedBytes = new Map<number, number>()
  readonly #family: Family
  #stopped = false

  constructor(
    private readonly cluster: Cluster,
    private readonly jobs: Jobs,
    readonly device: Device,
    readonly landing: Landing,
    communicators: Communicators,
    private readonly settings: RemoteAccessSettings,
    private readonly log: BaseLogger,
  ) {
    const routes = (this.routes = new PeerRoutes(settings.dataDir, log))
    this.#family = familyOf(device.chip)
    const machine = { family: this.#family, cann: device.cann, kernel: release() }
    for (const [path, obstacleTo] of [
      ['hcom', obstacleToHcom],
      ['one-sided', obstacleToOneSided],
    ] as const) {
      const obstacle = obstacleTo(settings.remoteAccess, machine)
      if (obstacle) routes.ruleOut(path, obstacle)
    }
    routes.ruleOutWhatCrashed()
    this.#hcom = new HcomHandshake(cluster, device, landing, communicators, routes, settings.rankTable)
    this.#oneSided = new OneSidedHandshake(cluster, device, landing, routes)

    cluster.on('state', (rank, state) => {
      if (state === 'up') this.#meet(rank)
      else if (rank !== cluster.rank) this.#forget(rank)
    })
  }

  get #peers(): number[] {
    return this.cluster.ranks.filter((rank) => rank !== this.cluster.rank)
  }

  describe(): DeviceInfo['peers'] {
    return this.#peers.map((rank) => {
      const remoteAccess = this.routes.pathTo(rank)
      const passedOver = betterThan(remoteAccess).map(
        (path) =>
          `${path}: ${this.routes.objectionTo(path, rank) ?? this.#resting.get(rank) ?? 'not tried until it is first needed'}`,
      )
      return { rank, remoteAccess, passedOver, remoteBytes: this.#movedBytes.get(rank) ?? 0 }
    })
  }

  /** The route as it is now, if it will do. */
  current(peer: number, need: Need): ProvenRoute | undefined {
    const route = this.routes.to(peer)
    return covers(route, need) && !this.#resting.has(peer) ? route : undefined
  }

  /** Sets the route up or extends it first, if that may help. That takes slots, so the caller must hold none. */
  async reach(peer: number, need: Need = {}): Promise<ProvenRoute | undefined> {
    if (peer === this.cluster.rank) return undefined
    // A handshake that was under way may have been for less.
    for (let tries = 0; tries < 2 && !this.current(peer, need); tries++) await this.#connect(peer, need)
    return this.current(peer, need)
  }

  /** To or from the landing pool, which the caller holds. False if the path failed: the caller goes staged. */
  async move(
    route: ProvenRoute,
    type: TransferType,
    items: RemoteItems,
    signal: AbortSignal,
  ): Promise<boolean> {
    const { peer } = route
    if (this.routes.to(peer) !== route) return false
    try {
      await this.landing.paths.move(route, type, items, signal)
    } catch (error) {
      // A one-sided access that was aborted leaves its communicator unusable too.
      if (this.routes.to(peer) === route) this.#rest(route, (error as Error).message)
      signal.throwIfAborted()
      return false
    }
    let bytes = this.#movedBytes.get(peer) ?? 0
    for (let at = 2; at < items.length; at += 3) bytes += items[at]!
    this.#movedBytes.set(peer, bytes)
    return true
  }

  /** Afterwards the peer's device cannot touch this rank's memory, whatever it has still queued. */
  async revoke(peer: number): Promise<void> {
    const viaHcom = !this.routes.objectionTo('hcom', peer)
    await Promise.all([this.#oneSided.close(peer), viaHcom && this.#hcom.close()])
  }

  async close(): Promise<void> {
    this.#stopped = true
    await Promise.all([this.#hcom.close(), ...this.#peers.map((peer) => this.#oneSided.close(peer))])
  }

  #forget(peer: number): void {
    this.routes.remove('hcom', peer)
    this.routes.refuse('one-sided', peer, undefined)
    this.#resting.delete(peer)
    void this.#oneSided.close(peer)
  }

  #rest({ path, peer }: ProvenRoute, reason: string): void {
    this.log.warn(`remote access to rank ${peer} by ${path} failed, and is staged for now: ${reason}`)
    this.routes.remove(path, peer)
    this.#resting.set(peer, reason)
    setTimeout(() => {
      this.#resting.delete(peer)
      void this.#connect(peer, {})
    }, REST_MS).unref()
  }

  #meet(rank: number): void {
    const { cluster, routes } = this
    if (rank !== cluster.rank && !routes.objectionTo('one-sided')) {
      const obstacle = obstacleBetween(this.#family, this.#siteOf(cluster.rank), this.#siteOf(rank))
      if (obstacle) routes.refuse('one-sided', rank, obstacle)
    }
    if (cluster.worldSize > EAGER_WORLD_SIZE) return
    for (const peer of this.#peers) if (!routes.objectionTo('hcom', peer)) void this.#connect(peer, {})
  }

  #siteOf(rank: number): Site {
    return { server: this.cluster.serverIdOf(rank), superPod: this.settings.rankTable?.ranks[rank]!.superPod }
  }

  /** The handshake that is due, if any. Hcom's needs every rank, and is waited for. */
  #next(peer: number, need: Need): { path: Path; ranks: number[] } | undefined {
    if (this.#stopped || this.#resting.has(peer) || covers(this.routes.to(peer), need)) return undefined
    const path = this.routes.to(peer)?.path ?? PATHS.find((each) => !this.routes.objectionTo(each, peer))
    const ranks = path === 'hcom' ? this.cluster.ranks : [this.cluster.rank, peer]
    if (!path || ranks.some((rank) => this.cluster.stateOf(rank) !== 'up')) return undefined
    return { path, ranks }
  }

  #connect(peer: number, need: Need): Promise<unknown> | undefined {
    if (!this.#connecting.has(peer) && this.#next(peer, need)) {
      const ended = this.#shakeHands(peer, need).finally(() => this.#connecting.delete(peer))
      this.#connecting.set(peer, Promise.race([ended, sleep(PATIENCE_MS, null, { ref: false })]))
    }
    return this.#connecting.get(peer)
  }

  /** Any rank may lead. The slots put them in order, and whoever comes second finds nothing left to do. */
  async #shakeHands(peer: number, need: Need): Promise<void> {
    let pauseMs = FIRST_RETRY_MS
    for (let due = this.#next(peer, need); due; due = this.#next(peer, need)) {
      const { path, ranks } = due
      try {
        await this.jobs.hold(ranks, limits.remoteHandshakeMs, async () => {
          if (this.#next(peer, need)?.path !== path) return
          await (path === 'hcom' ? this.#hcom.lead() : this.#oneSided.lead(peer))
        })
      } catch (error) {
        this.log.debug(`the handshake with rank ${peer} will be repeated: ${(error as Error).message}`)
        await sleep((pauseMs = Math.min(2 * pauseMs, REST_MS)), null, { ref: false })
      }
    }
  }
}
