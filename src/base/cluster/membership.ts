// Which peers this rank has a session with, and what state it sees each in.
import { EventEmitter } from 'node:events'
import type { BaseLogger } from 'pino'
import type { WebSocket } from 'ws'
import { type Runtime, Unconnectable } from '../addon/runtime.js'
import { type HcomdError, type StartError, unavailable } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { Budget } from '../budget.js'
import { Connector } from './connector.js'
import { isListening } from './dial.js'
import type { Terms } from './handshake.js'
import { type Beat, type Pulse, heartbeatMsOf } from './pulse.js'
import { Readiness } from './readiness.js'
import { BUSY_MESSAGE, type Handler, HEARTBEAT, Session, type SessionHost } from './session.js'

export type RankState = 'starting' | 'up' | 'down'

export interface MembershipOptions {
  rank: number
  urls: URL[]
  serverId: string
  engine: string
  deviceId?: number
  secret: string
  /** PEM: who signs the peers' certificates. */
  ca?: string
  silenceMs: number
  usesEtcd: boolean
  runtime: Runtime
  log: BaseLogger
}

export interface Peer {
  readonly rank: number
  state: RankState
  /** Why it is down. */
  reason?: string
  session?: Session
  serverId?: string
  usedBytes?: number
  limitBytes?: number
  /** Until then a peer without a session is `starting` and, unless `absent`, worth waiting for. */
  expectedUntil: number
  absent: boolean
}

interface Events {
  state: [rank: number, state: RankState]
  met: [session: Session]
  /** Before the session is closed. */
  parted: [session: Session]
  /** This rank cannot go on. */
  fatal: [error: StartError]
}

export class Membership extends EventEmitter<Events> implements SessionHost {
  readonly runtime: Runtime
  readonly handlers = new Map<string, Handler>()
  /** By rank; this rank's own entry has no session. */
  readonly peers: Peer[]
  /** What two ranks settle, in order, before either counts the other as up. */
  readonly catchUps: ((rank: number) => Promise<void>)[] = []
  readonly readiness: Readiness
  readonly budget: Budget
  readonly silenceMs: number
  readonly connector: Connector
  #tickedAt = performance.now()
  #toldTransport: string | undefined
  #timer: NodeJS.Timeout | undefined
  readonly #heartbeatMs: number
  readonly #catchingUp = new WeakMap<Session, Promise<void>>()

  constructor(private readonly options: MembershipOptions) {
    super()
    this.runtime = options.runtime
    this.readiness = new Readiness(options.rank)
    this.budget = new Budget(() => options.runtime.freeBytes)
    this.silenceMs = options.silenceMs
    this.connector = new Connector(options, this)
    this.#heartbeatMs = heartbeatMsOf(options.silenceMs)
    this.peers = options.urls.map((_, rank) => ({ rank, state: 'starting', expectedUntil: 0, absent: false }))
    this.runtime.listener = {
      onMessage: (rank, epoch, message) => this.#sessionAt(rank, epoch)?.receiveData(message),
      onBroken: (rank, epoch, reason) => {
        const session = this.#sessionAt(rank, epoch)
        if (session) this.onLost(session, `its data link broke: ${reason}`)
      },
    }
    this.handlers.set('ping', () => ({ result: null }))
    this.handlers.set(HEARTBEAT, (body, _, from) => {
      const { usedBytes, limitBytes, ...beat } = body as Beat & Pick<Peer, 'usedBytes' | 'limitBytes'>
      const peer = Object.assign(this.peers[from]!, { usedBytes, limitBytes })
      peer.session!.pulse.noteBeat(beat)
      this.#renewGrant(peer)
      return { result: null }
    })
    this.handlers.set('farewell', (_, __, from) => {
      this.peers[from]!.session!.saidFarewell = true
      return { result: null }
    })
    this.handlers.set('ready', async (_, __, from) => {
      const session = this.peers[from]!.session!
      await this.#catchingUp.get(session)
      session.peerReady = true
      this.#review(this.peers[from]!)
      return { result: this.readiness.hasJoined }
    })
  }

  get others(): Peer[] {
    return this.peers.filter(({ rank }) => rank !== this.options.rank)
  }

  /** Every peer has either been caught up with, or is not worth waiting for. */
  get settled(): boolean {
    return this.others.every((peer) =>
      peer.session ? peer.session.caughtUp : peer.absent || performance.now() > peer.expectedUntil,
    )
  }

  /** Call once this rank listens, so that of two ranks starting together at least one finds the other. */
  start(): void {
    this.#tickedAt = performance.now()
    if (this.peers.length === 1) return
    this.runtime.startBusySignal(BUSY_MESSAGE, this.#heartbeatMs, limits.busyMs)
    this.#timer = setInterval(() => this.#tick(), this.#heartbeatMs)
    this.#expectPeers()
    for (const peer of this.peers.slice(0, this.options.rank)) void this.connector.keepDialling(peer)
  }

  /** When this resolves, every peer that can be reached counts this rank as up. */
  async announce(): Promise<void> {
    await Promise.all(this.others.flatMap(({ session }) => (session ? [this.#announceTo(session)] : [])))
    this.#setState(this.peers[this.options.rank]!, 'up')
  }

  /** Once this rank serves nobody. Its farewell tells the peers that it is not merely cut off. */
  async stop(): Promise<void> {
    this.readiness.note('drained')
    const sessions = this.others.flatMap(({ session }) => session ?? [])
    await Promise.allSettled(
      sessions.map((session) => session.call('control', 'farewell', null, undefined, this.#heartbeatMs)),
    )
    clearInterval(this.#timer)
    this.#dropAll('stopping')
  }

  /**
   * Peers have given up on a rank that was stopped for as long as the silence limit, so it must not act on
   * anything they had sent. Timers do not run first after a stop, so every way in asks this. A rank
   * that was only busy has kept its peers by the busy signal.
   */
  noticeStall(): void {
    const limitMs = this.options.silenceMs - this.#heartbeatMs / 2
    const stalledMs = performance.now() - this.#tickedAt
    if (!this.#timer || stalledMs < limitMs || this.runtime.longestSilenceMs < limitMs) return
    this.#noteTurn()
    this.options.log.warn(`this rank stalled for ${Math.round(stalledMs)} ms, and meets its peers again`)
    this.readiness.note('stalled')
    this.#expectPeers()
    this.#dropAll('waking from a stall')
  }

  onLost(session: Session, reason: string): void {
    this.noticeStall()
    if (session.closed) return
    const peer = this.peers[session.rank]!
    Object.assign(peer, { reason, expectedUntil: 0 })
    const dataWasFading = session.pulse.dataAloneIsFading
    this.#drop(peer, unavailable([peer.rank], `down (${reason})`))
    // If it is this rank that is cut off, it must not first tell the others that the lost peer is to blame.
    for (const { session: other } of dataWasFading ? this.others : []) {
      if (other?.pulse.dataAloneIsFading)
        this.onLost(other, 'its data link went silent together with another')
    }
  }

  onFault(error: unknown): void {
    this.options.log.error({ err: error }, 'a call from a peer failed')
  }

  #sessionAt(rank: number, epoch: number): Session | undefined {
    const session = this.peers[rank]?.session
    return session?.terms.epoch === epoch ? session : undefined
  }

  #expectPeers(): void {
    for (const peer of this.others) {
      Object.assign(peer, { expectedUntil: performance.now() + this.options.silenceMs, absent: false })
      if (peer.rank < this.options.rank) continue
      void isListening(this.options.urls[peer.rank]!, this.options.silenceMs).then((listening) => {
        peer.absent = !listening
      })
    }
  }

  onRefused(rank: number, reason: string): void {
    const peer = this.peers[rank]
    if (peer && !peer.session && rank !== this.options.rank) peer.reason = reason
  }

  async onHandshake(socket: WebSocket, terms: Terms, pulse: Pulse): Promise<void> {
    if (this.readiness.stage === 'stopped' || socket.readyState !== socket.OPEN) return socket.terminate()

    const peer = this.peers[terms.peer.rank]!
    if (peer.session) this.onLost(peer.session, 'it connected again')
    const session = new Session(socket, terms, pulse, this)
    pulse.noteControl()
    Object.assign(peer, { session, serverId: terms.peer.serverId })
    this.emit('met', session)
    this.#review(peer)
    const catchingUp = this.#connectAndCatchUp(peer, session)
    this.#catchingUp.set(session, catchingUp)
    await catchingUp
    if (this.readiness.hasJoined) await this.#announceTo(session)
  }

  async #connectAndCatchUp(peer: Peer, session: Session): Promise<void> {
    try {
      const { link, epoch, address } = session.terms
      this.runtime.connect(peer.rank, link, epoch, address)
      if (link === 'ucx' && !this.#toldTransport)
        this.options.log.info(`the ucx link uses ${(this.#toldTransport = this.runtime.transport)}`)
      await session.awaitDataLink(this.silenceMs)
      this.#beat(session)
      for (const catchUp of this.catchUps) await catchUp(peer.rank)
      session.caughtUp = true
      this.#review(peer)
      if (this.settled) this.readiness.note('settled')
    } catch (error) {
      if (error instanceof Unconnectable) this.connector.logRefusal(peer.rank, error.message)
      this.onLost(session, (error as Error).message)
    }
  }

  async #announceTo(session: Session): Promise<void> {
    try {
      await this.#catchingUp.get(session)
      const { result } = await session.call('control', 'ready', null, undefined, limits.peerCallMs)
      session.peerReady ||= result === true
      this.#review(this.peers[session.rank]!)
    } catch (error) {
      this.onLost(session, (error as Error).message)
    }
  }

  #beat(session: Session): void {
    const { usedBytes, limitBytes } = this.runtime
    session.notify(HEARTBEAT, { ...session.pulse.nextBeat(), usedBytes, limitBytes })
  }

  #noteTurn(): void {
    this.#tickedAt = performance.now()
    this.runtime.noteTurn()
  }

  #tick(): void {
    this.noticeStall()
    const now = performance.now()
    // What arrived while this rank was busy has not been read yet, so that time is not the peers' silence.
    const lateMs = Math.max(0, now - this.#tickedAt - this.#heartbeatMs)
    this.#noteTurn()
    for (const peer of this.others) {
      if (peer.session) this.#watch(peer.session, lateMs)
      else this.#review(peer)
    }
    if (this.settled) this.readiness.note('settled')
  }

  #watch(session: Session, lateMs: number): void {
    // Shared memory cannot be cut off by itself; a network link can.
    const watchesData = session.terms.link === 'ucx' && session.caughtUp
    const silence = session.pulse.check(lateMs, watchesData ? this.runtime.arrivals(session.rank) : undefined)
    if (silence) return this.onLost(session, silence)
    session.countUnsent()
    this.#beat(session)
    // So that the peer has something to hear there.
    if (session.terms.link === 'ucx') session.notifyByData('ping')
  }

  #dropAll(reason: string): void {
    for (const peer of this.others) this.#drop(peer, unavailable([this.options.rank], reason))
  }

  #drop(peer: Peer, error: HcomdError): void {
    if (peer.session) this.emit('parted', peer.session)
    peer.session?.close(error)
    peer.session = undefined
    this.runtime.disconnect(peer.rank)
    if (this.readiness.stage !== 'stopped') this.#review(peer)
  }

  #renewGrant({ rank, state }: Peer): void {
    if (state === 'up') this.runtime.renewGrant(rank, this.options.silenceMs + this.#heartbeatMs)
  }

  #review(peer: Peer): void {
    const { session } = peer
    if (session?.caughtUp && session.peerReady) return this.#setState(peer, 'up')
    // A peer that was lost stays down while its links are only being tried.
    const expected = session
      ? session.caughtUp || peer.state !== 'down'
      : performance.now() < peer.expectedUntil
    this.#setState(peer, expected ? 'starting' : 'down')
  }

  #setState(peer: Peer, state: RankState): void {
    if (peer.state === state) return
    peer.state = state
    if (state === 'down') peer.reason ??= 'it has not been reached'
    else peer.reason = undefined
    this.#renewGrant(peer)
    const level = state === 'down' ? 'warn' : 'debug'
    this.options.log[level]({ peer: peer.rank, reason: peer.reason }, `rank ${peer.rank} is ${state}`)
    this.emit('state', peer.rank, state)
  }
}
