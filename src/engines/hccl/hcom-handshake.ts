// Sets the `hcom` path up on all ranks together, as Hcom's world is the rank table's. On a 910, whose
// registration may crash, it is first rehearsed in child processes.
// It is set up afresh when a rank returns or a heap reaches another arena.
import type { Device } from '../../base/addon/device.js'
import { onAll } from '../../base/cluster/all-ranks.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import type { RankTable } from '../../base/cluster/rank-table/rank-table.js'
import { HcomdError } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { familyOf } from './chips.js'
import type { Communicators } from './communicators.js'
import { type HcomEnd, hcomEnd } from './hcom-end.js'
import type { Landing, Offer } from './landing.js'
import type { PeerRoutes } from './peer-routes.js'
import { Rehearsal } from './rehearsal.js'

interface Standing {
  rehearsed: boolean
  objection?: string
}

/** Hcom links each rank to the one in the same place on every other server. Gives that rule, or why there is none. */
export function planesOf(table: RankTable | undefined): ((a: number, b: number) => boolean) | string {
  if (!table) return 'Hcom is initialised from a rank table, and --rank-table was not given'
  const servers = table.ranks.filter(({ localRank }) => localRank === 0).length
  const perServer = table.ranks.length / servers
  if (servers === 1) return 'Hcom reaches only other servers, and the rank table has one'
  if (table.ranks.some(({ rank, localRank }) => rank % perServer !== localRank)) {
    return 'Hcom needs the same number of ranks on every server'
  }
  return (a, b) => a !== b && a % perServer === b % perServer
}

export class HcomHandshake {
  #rehearsed: boolean
  #rehearsal: Rehearsal | undefined
  readonly #end: HcomEnd
  readonly #standing: Method<null, Standing>
  readonly #open: Method<{ rehearse: boolean }, Offer>
  readonly #prove: Method<Offer[], void>
  readonly #adopt: Method<Offer[], void>
  readonly #close: Method<{ objection?: string }, void>

  constructor(
    private readonly cluster: Cluster,
    device: Device,
    landing: Landing,
    communicators: Communicators,
    private readonly routes: PeerRoutes,
    table: RankTable | undefined,
  ) {
    const { rank, worldSize, ranks } = cluster
    this.#rehearsed = familyOf(device.chip) !== '910'
    const inPlane = planesOf(table)
    const peers = typeof inPlane === 'string' ? [] : ranks.filter((peer) => inPlane(rank, peer))
    if (typeof inPlane === 'string') routes.ruleOut('hcom', inPlane)
    for (const peer of ranks) {
      if (peer === rank || peers.includes(peer) || routes.objectionTo('hcom')) continue
      routes.refuse('hcom', peer, 'Hcom reaches only the rank in the same place on each other server')
    }
    const rankTable = table?.path ?? ''
    this.#end = hcomEnd(landing, rankTable)

    this.#standing = cluster.method('hcom.standing', () => ({
      rehearsed: this.#rehearsed,
      objection: routes.objectionTo('hcom'),
    }))
    this.#open = cluster.method('hcom.open', async ({ rehearse }: { rehearse: boolean }) => {
      await this.close()
      if (rehearse) {
        // On a 910 only one process at a time can run HCCL.
        await communicators.dropThoseWith(rank)
        this.#rehearsal = new Rehearsal({ rank, worldSize, device: device.id, rankTable })
      }
      return this.#step((end) => end.open())
    })
    this.#prove = cluster.method('hcom.prove', (offers: Offer[]) =>
      this.#step((end) => end.prove(peers.map((peer) => [peer, offers[peer]!]))),
    )
    this.#adopt = cluster.method('hcom.adopt', (offers: Offer[]) => {
      this.#rehearsed = true
      const ownArenas = offers[rank]!.arenas
      for (const peer of peers) routes.add({ path: 'hcom', peer, arenas: offers[peer]!.arenas, ownArenas })
    })
    this.#close = cluster.method('hcom.close', ({ objection }: { objection?: string }) => {
      if (objection) routes.ruleOut('hcom', objection)
      return this.close()
    })
    // The rank that leads a rehearsal may be the one that is lost.
    cluster.on('state', (_, state) => void (state === 'down' && this.#rehearsal?.close()))
  }

  /** While holding every rank's slot. Leaves the path proven or ruled out, or throws if a rank was lost. */
  async lead(): Promise<void> {
    const { ranks } = this.cluster
    const standings = await onAll(ranks, (rank) => this.#standing(rank, null))
    let objection = standings.find((standing) => standing.objection)?.objection
    try {
      if (objection) return
      if (!standings.some(({ rehearsed }) => rehearsed)) {
        await this.#round(true)
        // No rank may open the device's ports while another's child still listens.
        await onAll(ranks, (rank) => this.#close(rank, {}))
      }
      const offers = await this.#round(false)
      await onAll(ranks, (rank) => this.#adopt(rank, offers))
    } catch (thrown) {
      const error = HcomdError.from(thrown)
      const lost =
        error.code === 'RANK_UNAVAILABLE' || ranks.some((rank) => this.cluster.stateOf(rank) !== 'up')
      if (!lost) return void (objection = error.message)
      await Promise.allSettled(ranks.map((rank) => this.#close(rank, {})))
      throw error
    } finally {
      if (objection) await Promise.allSettled(ranks.map((rank) => this.#close(rank, { objection })))
    }
  }

  /** Afterwards no peer reaches this rank's memory by Hcom. */
  async close(): Promise<void> {
    this.routes.remove('hcom')
    const rehearsal = this.#rehearsal
    this.#rehearsal = undefined
    await Promise.all([rehearsal?.close(), this.#end.close()])
  }

  /** The first failure ends it: the other ranks' children would wait for the failed one for minutes. */
  async #round(rehearse: boolean): Promise<Offer[]> {
    const { ranks } = this.cluster
    const options = { timeoutMs: limits.remoteHandshakeMs }
    const offers = await Promise.all(ranks.map((rank) => this.#open(rank, { rehearse }, options)))
    await onAll(ranks, (rank) => this.#prove(rank, offers, options))
    return offers
  }

  #step<T>(step: (end: HcomEnd) => Promise<T>): Promise<T> {
    return this.#rehearsal ? step(this.#rehearsal) : this.routes.guard('hcom', () => step(this.#end))
  }
}
