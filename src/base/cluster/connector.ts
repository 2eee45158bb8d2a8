// Takes a connection as far as the end of its handshake: it dials the lower ranks, and accepts the higher ones.
import { randomUUID } from 'node:crypto'
import type { Socket } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import type { WebSocket } from 'ws'
import { StartError } from '../../contract/errors.js'
import { dial } from './dial.js'
import { Refusal, shakeHands } from './handshake.js'
import type { Membership, MembershipOptions, Peer } from './membership.js'
import { Pulse } from './pulse.js'

/** A handshake takes a fraction of this, and until it ends the caller may be anyone. */
const HANDSHAKE_BYTES = 64 << 10
const FIRST_REDIAL_MS = 25
const LONGEST_REDIAL_MS = 400
const REFUSAL_REPEAT_MS = 60_000
const REFUSALS_LOGGED = 32

export class Connector {
  /** PEM: who signs the peers' certificates. It may be replaced. */
  ca: string | undefined
  readonly #incarnation = randomUUID()
  #lastEpoch = 0
  readonly #refusalsLogged = new Set<string>()

  constructor(
    private readonly options: MembershipOptions,
    private readonly membership: Membership,
  ) {
    this.ca = options.ca
  }

  async accept(socket: WebSocket, stream: Socket): Promise<void> {
    const { peers } = this.membership
    const limitStranger = () => {
      if (peers.some(({ session }) => session?.socket === socket)) stream.off('data', limitStranger)
      else if (stream.bytesRead > HANDSHAKE_BYTES) socket.terminate()
    }
    stream.on('data', limitStranger)
    await this.#meet(socket).catch((error: Error) => this.#notMet(error))
  }

  async keepDialling(peer: Peer): Promise<void> {
    const { urls, silenceMs } = this.options
    let pauseMs = FIRST_REDIAL_MS
    while (this.membership.readiness.stage !== 'stopped') {
      try {
        const socket = await dial(urls[peer.rank]!, silenceMs, this.ca)
        const closed = new Promise((resolve) => socket.once('close', resolve))
        await this.#meet(socket, peer.rank)
        if (peer.session) pauseMs = FIRST_REDIAL_MS
        await closed
      } catch (error) {
        peer.absent = true
        this.#notMet(error as Error, peer.rank)
      }
      await sleep(pauseMs)
      pauseMs = Math.min(pauseMs * 1.3, LONGEST_REDIAL_MS)
    }
  }

  async #meet(socket: WebSocket, dialledRank?: number): Promise<void> {
    const { rank, urls, serverId, engine, deviceId, secret, silenceMs, usesEtcd, runtime } = this.options
    // From the clock, so that epochs rise across restarts too.
    const lastEpoch = Math.max(this.#lastEpoch, Date.now())
    const incarnation = this.#incarnation
    const self = {
      rank,
      incarnation,
      worldSize: urls.length,
      serverId,
      engine,
      deviceId,
      silenceMs,
      usesEtcd,
      lastEpoch,
    }
    const pulse = new Pulse(silenceMs)
    const { terms, early } = await shakeHands(socket, { self, dialledRank, secret, runtime })
    this.#lastEpoch = Math.max(this.#lastEpoch, terms.epoch)
    const catchingUp = this.membership.onHandshake(socket, terms, pulse)
    for (const message of early) socket.emit('message', message)
    await catchingUp
  }

  #notMet(error: Error, dialledRank?: number): void {
    if (error instanceof StartError) this.membership.emit('fatal', error)
    if (!(error instanceof Refusal)) return
    const peer = dialledRank ?? this.membership.peers[error.peerRank ?? -1]?.rank
    const reason = error.message
    if (peer !== undefined) this.membership.onRefused(peer, reason)
    this.logRefusal(peer, reason)
  }

  /** Ranks dial again and again, so each reason is logged once in a while. */
  logRefusal(peer: number | undefined, reason: string): void {
    if (this.#refusalsLogged.has(reason) || this.#refusalsLogged.size >= REFUSALS_LOGGED) return
    this.#refusalsLogged.add(reason)
    setTimeout(() => this.#refusalsLogged.delete(reason), REFUSAL_REPEAT_MS).unref()
    this.options.log.error({ peer, reason }, 'a peer was not admitted')
  }
}
