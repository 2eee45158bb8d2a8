// Sets the `one-sided` path up between two ranks.
import { randomUUID } from 'node:crypto'
import type { Device } from '../../base/addon/device.js'
import { makeRootInfo } from '../../base/addon/hccl.js'
import { onAll } from '../../base/cluster/all-ranks.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import { HcomdError } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { Landing, Offer } from './landing.js'
import type { PeerRoutes } from './peer-routes.js'

/** The pair's communicator runs no collective, so it needs next to no buffer. */
const BUFFER_MIB = 1

interface Step {
  peer: number
}

export class OneSidedHandshake {
  readonly #objection: Method<null, string | null>
  readonly #open: Method<Step & { name: string; rootInfo: string }, Offer>
  readonly #exchange: Method<Step, void>
  readonly #prove: Method<Step & { offer: Offer }, void>
  readonly #adopt: Method<Step & { own: Offer; offer: Offer }, void>
  readonly #close: Method<Step & { objection?: string }, void>

  constructor(
    private readonly cluster: Cluster,
    private readonly device: Device,
    private readonly landing: Landing,
    private readonly routes: PeerRoutes,
  ) {
    const { paths } = landing
    const guarded = <T>(step: () => Promise<T>): Promise<T> => routes.guard('one-sided', step)
    this.#objection = cluster.method('oneSided.objection', () => routes.objectionTo('one-sided') ?? null)
    this.#open = cluster.method('oneSided.open', ({ peer, name, rootInfo }) => {
      routes.remove('one-sided', peer)
      const self = cluster.rank < peer ? 0 : 1
      const pair = { name, size: 2, self, rootInfo: Buffer.from(rootInfo, 'base64'), bufferMiB: BUFFER_MIB }
      return guarded(async () => landing.offer(await paths.openOneSided(peer, pair)))
    })
    this.#exchange = cluster.method('oneSided.exchange', ({ peer }) =>
      guarded(() => paths.exchangeDescriptors(peer)),
    )
    this.#prove = cluster.method('oneSided.prove', ({ peer, offer }) =>
      guarded(() => landing.prove('one-sided', peer, offer)),
    )
    this.#adopt = cluster.method('oneSided.adopt', ({ peer, own, offer }) => {
      cluster.requireUp([peer])
      routes.add({ path: 'one-sided', peer, arenas: offer.arenas, ownArenas: own.arenas })
    })
    this.#close = cluster.method('oneSided.close', ({ peer, objection }) => {
      if (objection) routes.refuse('one-sided', peer, objection)
      return this.close(peer)
    })
  }

  /** While holding both slots. Leaves the path proven or refused, or throws if the peer was lost. */
  async lead(other: number): Promise<void> {
    const pair = [this.cluster.rank, other]
    const onBoth = <Request, Result>(
      call: Method<Request & Step, Result>,
      request: (end: number) => Request,
    ) =>
      onAll([0, 1], (end) =>
        call(pair[end]!, { ...request(end), peer: pair[1 - end]! }, { timeoutMs: limits.remoteHandshakeMs }),
      )
    try {
      const objection = await this.#objection(other, null)
      if (objection) throw new HcomdError('UNSUPPORTED', `on rank ${other}, ${objection}`)
      const meeting = { name: `hcomd-pair-${randomUUID()}`, rootInfo: await makeRootInfo(this.device) }
      const offers = await onBoth(this.#open, () => meeting)
      await onBoth(this.#exchange, () => ({}))
      await onBoth(this.#prove, (end) => ({ offer: offers[1 - end]! }))
      await onBoth(this.#adopt, (end) => ({ own: offers[end]!, offer: offers[1 - end]! }))
    } catch (thrown) {
      const error = HcomdError.from(thrown)
      const lost = error.code === 'RANK_UNAVAILABLE' || this.cluster.stateOf(other) !== 'up'
      await onBoth(this.#close, () => ({ objection: lost ? undefined : error.message })).catch(() => {})
      if (lost) throw error
    }
  }

  /** Afterwards the peer reaches none of this rank's memory by this path. */
  close(peer: number): Promise<void> {
    this.routes.remove('one-sided', peer)
    return this.landing.paths.closeOneSided(peer)
  }
}
