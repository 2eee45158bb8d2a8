// The cluster as the services use it: who is up, and typed calls to any rank.
import { EventEmitter } from 'node:events'
import type { LinkKind, Runtime } from '../addon/runtime.js'
import { invalid, unavailable } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { Budget } from '../budget.js'
import { Membership, type MembershipOptions, type RankState } from './membership.js'
import { invariant } from '../invariant.js'
import type { Readiness } from './readiness.js'
import { type Channel, type Handler, NO_PAYLOAD, type Reply } from './session.js'

export type { RankState, Reply }

export interface CallOptions {
  timeoutMs?: number
  /** Reach a peer that has been met but is not up yet. */
  whileStarting?: boolean
}

export type Method<Request, Result> = (
  rank: number,
  request: Request,
  options?: CallOptions,
) => Promise<Result>

/** The payload is read after the call returns, and must not change until it settles. */
export type DataMethod<Request, Result> = (
  rank: number,
  request: Request,
  payload?: Uint8Array,
  options?: CallOptions,
) => Promise<{ result: Result; payload: Uint8Array }>

export interface RankView {
  rank: number
  url: string
  serverId: string | null
  link: 'self' | LinkKind | null
  state: RankState
  reason?: string
  transport?: string
  silentMs?: number
  memory?: { usedBytes: number; limitBytes: number }
}

export interface ClusterView {
  rank: number
  worldSize: number
  engine: string
  ranks: RankView[]
}

export class Cluster extends EventEmitter<{ state: [rank: number, state: RankState] }> {
  readonly rank: number
  readonly worldSize: number
  readonly ranks: number[]
  readonly runtime: Runtime
  readonly budget: Budget
  readonly readiness: Readiness
  readonly membership: Membership

  constructor(private readonly options: MembershipOptions) {
    super()
    // Each service listens once, for good.
    this.setMaxListeners(0)
    this.rank = options.rank
    this.worldSize = options.urls.length
    this.ranks = options.urls.map((_, rank) => rank)
    this.runtime = options.runtime
    this.membership = new Membership(options)
    this.budget = this.membership.budget
    this.readiness = this.membership.readiness
    this.membership.on('state', (rank, state) => this.emit('state', rank, state))
  }

  stateOf(rank: number): RankState {
    return this.membership.peers[rank]!.state
  }

  /** Undefined for a peer that has never been met. */
  serverIdOf(rank: number): string | undefined {
    return rank === this.rank ? this.options.serverId : this.membership.peers[rank]!.serverId
  }

  /** The physical id of the NPU of a rank that is up. */
  deviceIdOf(rank: number): number | undefined {
    return rank === this.rank
      ? this.options.deviceId
      : this.membership.peers[rank]!.session?.terms.peer.deviceId
  }

  linkTo(rank: number): 'self' | LinkKind | undefined {
    if (rank === this.rank) return 'self'
    const serverId = this.serverIdOf(rank)
    if (serverId === undefined) return undefined
    return serverId === this.options.serverId ? 'shm' : 'ucx'
  }

  /** Of the present session with a peer; it rises each time they meet. */
  epochOf(rank: number): number | undefined {
    return this.membership.peers[rank]!.session?.terms.epoch
  }

  /** Of a request's field `ranks`. Gives them in ascending order. */
  checkRanks(ranks: readonly number[]): number[] {
    const stranger = ranks.findIndex((rank) => rank >= this.worldSize)
    if (stranger < 0) return ranks.toSorted((a, b) => a - b)
    throw invalid(`ranks[${stranger}] is ${ranks[stranger]}, but the ranks are 0 to ${this.worldSize - 1}`)
  }

  requireUp(ranks: readonly number[]): void {
    const missing = ranks.filter((rank) => rank !== this.rank && this.stateOf(rank) !== 'up')
    if (missing.length > 0) throw unavailable(missing)
  }

  /** Whether this rank may answer clients: it has joined, and is neither waking from a stall nor stopping. */
  requireServing(): void {
    this.membership.noticeStall()
    this.readiness.requireServing()
  }

  describe(): ClusterView {
    this.membership.noticeStall()
    const ranks = this.membership.peers.map((peer): RankView => {
      const { usedBytes, limitBytes } = peer.rank === this.rank ? this.runtime : peer
      const known = peer.state !== 'down' && usedBytes !== undefined && limitBytes !== undefined
      return {
        rank: peer.rank,
        url: this.options.urls[peer.rank]!.origin,
        serverId: this.serverIdOf(peer.rank) ?? null,
        link: this.linkTo(peer.rank) ?? null,
        state: peer.state,
        reason: peer.reason,
        transport: this.linkTo(peer.rank) === 'ucx' ? this.runtime.transport : undefined,
        silentMs: peer.session?.pulse.silentMs,
        memory: known ? { usedBytes, limitBytes } : undefined,
      }
    })
    return { rank: this.rank, worldSize: this.worldSize, engine: this.options.engine, ranks }
  }

  /** JSON both ways on the control link. A call to this rank runs the handler on the same objects. */
  method<Request, Result>(
    name: string,
    handler: (request: Request, from: number) => Result | Promise<Result>,
  ): Method<Request, Result> {
    this.#register(name, async (request, _, from) => ({ result: await handler(request as Request, from) }))
    return async (rank, request, options) => {
      if (rank === this.rank) return handler(request, rank)
      return (await this.#call('control', rank, name, request, undefined, options)).result as Result
    }
  }

  /** No reply; in order with the calls of `method`; dropped if the rank is out of reach. */
  notice<Request>(
    name: string,
    handler: (request: Request, from: number) => void,
  ): (rank: number, request: Request) => void {
    this.#register(name, (request, _, from) => ({ result: handler(request as Request, from) }))
    return (rank, request) => {
      if (rank === this.rank) handler(request, rank)
      else this.membership.peers[rank]!.session?.notify(name, request)
    }
  }

  /** JSON and a binary payload both ways, on the data link. Payloads start on an 8-byte boundary. */
  dataMethod<Request, Result>(
    name: string,
    handler: (request: Request, payload: Uint8Array, from: number) => Reply<Result> | Promise<Reply<Result>>,
  ): DataMethod<Request, Result> {
    this.#register(name, handler as Handler)
    return async (rank, request, payload = NO_PAYLOAD, options) => {
      const reply = await (rank === this.rank
        ? handler(request, payload, rank)
        : this.#call('data', rank, name, request, payload, options))
      return { result: reply.result as Result, payload: reply.payload ?? NO_PAYLOAD }
    }
  }

  /** To a peer, with no reply; in order with the calls of `dataMethod`; dropped if the peer is out of reach. */
  dataNotice<Request>(
    name: string,
    handler: (request: Request, payload: Buffer, from: number) => void,
  ): (rank: number, request: Request, payload?: Uint8Array) => void {
    this.#register(name, (request, payload, from) => ({ result: handler(request as Request, payload, from) }))
    return (rank, request, payload) =>
      this.membership.peers[rank]!.session?.notifyByData(name, request, payload)
  }

  #register(name: string, handler: Handler): void {
    invariant(!this.membership.handlers.has(name), `the peer call ${name} is defined twice`)
    this.membership.handlers.set(name, handler)
  }

  #call(
    channel: Channel,
    rank: number,
    name: string,
    request: unknown,
    payload: Uint8Array | undefined,
    { timeoutMs = limits.peerCallMs, whileStarting }: CallOptions = {},
  ): Promise<Reply> {
    const { session, state } = this.membership.peers[rank]!
    if (!session || (state !== 'up' && !whileStarting)) throw unavailable([rank])
    return session.call(channel, name, request, payload, timeoutMs)
  }
}
