// Calls between two ranks for one epoch: JSON on the control socket, and JSON with a payload on the data link.
import { setTimeout as sleep } from 'node:timers/promises'
import type { WebSocket } from 'ws'
import type { Runtime } from '../addon/runtime.js'
import { HcomdError, type Problem } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { Budget, Hold } from '../budget.js'
import type { Terms } from './handshake.js'
import type { Pulse } from './pulse.js'

export type Channel = 'control' | 'data'

export interface Reply<Result = unknown> {
  result: Result
  payload?: Uint8Array
}

export type Handler = (request: unknown, payload: Buffer, from: number) => Reply | Promise<Reply>

/** A request has a `name`, and an `id` unless it is a notice. A reply has that `id` alone. */
interface Envelope {
  name?: string
  id?: number
  body?: unknown
  error?: Problem
}

interface Pending {
  resolve: (reply: Required<Reply>) => void
  reject: (error: Error) => void
  timer: NodeJS.Timeout
}

export interface SessionHost {
  runtime: Runtime
  budget: Budget
  handlers: ReadonlyMap<string, Handler>
  /** Runs before each incoming message, and may close the session. */
  noticeStall(): void
  onLost(session: Session, reason: string): void
  /** A fault of ours in a handler, which the caller sees only as INTERNAL. */
  onFault(error: unknown): void
}

export const HEARTBEAT = 'heartbeat'
export const NO_PAYLOAD = Buffer.alloc(0)
const LENGTH_BYTES = 4
const PING_REPEAT_MS = 50
/** A link is asked what it holds once this much has been sent, so that small calls pay nothing for it. */
const UNCOUNTED_BYTES = 256 << 10
/** Large by the budget's measure, so that a peer which reads slowly cannot take the bytes kept for small requests. */
const GUESSED_REPLY_BYTES = 1 << 20

/** The JSON's length, the JSON, and spaces so that the payload after it is aligned. */
function encodeHead(json: string): Buffer {
  const head = Buffer.allocUnsafe(Math.ceil((LENGTH_BYTES + Buffer.byteLength(json)) / 8) * 8).fill(' ')
  head.writeUInt32LE(head.length)
  head.write(json, LENGTH_BYTES)
  return head
}

const BUSY = 'busy'
/** Stands in for heartbeats while a rank's event loop is held up. */
export const BUSY_MESSAGE = encodeHead(JSON.stringify({ name: BUSY }))

export class Session {
  readonly rank: number
  /** The data link has answered and the catalogs have been compared. */
  caughtUp = false
  peerReady = false
  /** The peer has offered a catalog by which a starting rank may serve. */
  vouched = false
  /** The peer is stopping, and serves nobody any more. */
  saidFarewell = false
  #closedBy: HcomdError | undefined
  #nextId = 1
  readonly #pending = new Map<number, Pending>()
  /** What came while the peer may already have given up on this rank, in order. */
  readonly #held: [Channel, Envelope, Buffer][] = []
  readonly #heldBytes: Hold
  /** What the links have not sent yet. It includes replies, and the payloads of calls that have timed out. */
  readonly #unsentBytes: Hold
  #uncountedBytes = 0

  constructor(
    readonly socket: WebSocket,
    readonly terms: Terms,
    readonly pulse: Pulse,
    private readonly host: SessionHost,
  ) {
    this.rank = terms.peer.rank
    this.#heldBytes = host.budget.take('bodyBytesInFlight')
    this.#unsentBytes = host.budget.take('replyBytesInFlight')
    socket.on('message', (data: Buffer) => this.#receive('control', data))
    socket.on('close', () => host.onLost(this, 'its connection closed'))
  }

  get closed(): boolean {
    return this.#closedBy !== undefined
  }

  call(
    channel: Channel,
    name: string,
    body: unknown,
    payload: Uint8Array | undefined,
    timeoutMs: number,
  ): Promise<Required<Reply>> {
    return new Promise((resolve, reject) => {
      const id = this.#nextId++
      if (payload?.length) this.#requireRoom(payload.length)
      this.#send(channel, { name, id, body }, payload)
      const timer = setTimeout(() => {
        this.#pending.delete(id)
        const detail = `rank ${this.rank} did not answer within ${timeoutMs} ms; see its log`
        reject(new HcomdError('TIMEOUT', detail, { ranks: [this.rank] }))
      }, timeoutMs)
      this.#pending.set(id, { resolve, reject, timer })
    })
  }

  notify(name: string, body: unknown): void {
    if (!this.closed) this.#send('control', { name, body })
  }

  notifyByData(name: string, body?: unknown, payload?: Uint8Array): void {
    // It fails only if the link has just broken, and the link reports that itself.
    try {
      this.#send('data', { name, body }, payload)
    } catch {
      return
    }
  }

  /** The peer may not have connected its end yet, and then a ping is dropped. */
  async awaitDataLink(timeoutMs: number): Promise<void> {
    const ping = () => this.call('data', 'ping', null, undefined, timeoutMs)
    const pings = [ping()]
    for (let pauseMs = PING_REPEAT_MS; ; pauseMs *= 2) {
      try {
        if (await Promise.race([...pings, sleep(pauseMs, false)])) return
      } catch (error) {
        if (!(error instanceof HcomdError) || error.code !== 'TIMEOUT') throw error
        throw new Error(`its ${this.terms.link} link does not answer`, { cause: error })
      }
      pings.push(ping())
    }
  }

  /** At least once a heartbeat. */
  countUnsent(): void {
    if (this.closed) return
    this.#uncountedBytes = 0
    const bytes = this.socket.bufferedAmount + this.host.runtime.unsentBytes(this.rank)
    this.#unsentBytes.resize(bytes)
    // Only calls on the data link can be refused, so this bounds the rest.
    if (bytes > limits.budgetBytes) queueMicrotask(() => this.host.onLost(this, 'it does not read its links'))
  }

  receiveData(message: Buffer): void {
    this.#receive('data', message)
  }

  /** Calls in flight fail with `error`, and nothing more is sent or heard. */
  close(error: HcomdError): void {
    this.#closedBy = error
    this.socket.terminate()
    for (const { reject, timer } of this.#pending.values()) {
      clearTimeout(timer)
      reject(error)
    }
    this.#pending.clear()
    this.#held.length = 0
    this.#heldBytes.release()
    this.#unsentBytes.release()
  }

  /** Throws BUSY if `moreBytes` would wait behind others, and the budget has no room for it. */
  #requireRoom(moreBytes: number): void {
    if (this.#unsentBytes.bytes === 0) return
    this.countUnsent()
    const { share, bytes } = this.#unsentBytes
    const refusal = bytes > 0 && this.host.budget.refusal(share, moreBytes)
    if (refusal) throw refusal
  }

  #send(channel: Channel, envelope: Envelope, payload?: Uint8Array): void {
    if (this.#closedBy) throw this.#closedBy
    const json = JSON.stringify(envelope)
    if (channel === 'control') this.socket.send(json)
    else this.host.runtime.send(this.rank, encodeHead(json), payload)
    this.#uncountedBytes += json.length + (payload?.length ?? 0)
    if (this.#uncountedBytes > UNCOUNTED_BYTES) this.countUnsent()
  }

  #receive(channel: Channel, message: Buffer): void {
    this.host.noticeStall()
    if (this.closed) return
    if (channel === 'control') this.pulse.noteControl()
    if (this.#unsentBytes.bytes > 0) this.countUnsent()
    try {
      const end = channel === 'data' ? message.readUInt32LE() : message.length
      const json = message.toString('utf8', channel === 'data' ? LENGTH_BYTES : 0, end)
      const envelope = JSON.parse(json) as Envelope
      if (envelope.name === BUSY) return this.pulse.noteControl()
      if (envelope.name === HEARTBEAT) this.#handle(channel, envelope, NO_PAYLOAD)
      else if (this.#held.length === 0 && this.pulse.peerStillCountsOnUs)
        this.#handle(channel, envelope, message.subarray(end))
      else this.#holdBack(channel, envelope, message.subarray(end), message.length)
      while (this.#held.length > 0 && this.pulse.peerStillCountsOnUs) this.#handle(...this.#held.shift()!)
      if (this.#held.length === 0 && this.#heldBytes.bytes > 0) this.#heldBytes.release()
    } catch {
      this.host.onLost(this, `it sent a malformed message on the ${channel} link`)
    }
  }

  /** Past the budget a call with a payload gets BUSY. Nothing else can be left out, so the session ends. */
  #holdBack(channel: Channel, envelope: Envelope, payload: Buffer, bytes: number): void {
    const hold = this.#heldBytes
    const { name, id } = envelope
    const refusal = this.host.budget.refusal(hold.share, bytes)
    if (refusal && name !== undefined && id !== undefined && payload.length > 0)
      return this.#send(channel, { id, error: refusal.toProblem() })
    if (refusal && hold.bytes > limits[hold.share])
      return this.host.onLost(this, 'it goes on sending, but does not hear this rank')
    hold.resize(hold.bytes + bytes)
    this.#held.push([channel, envelope, payload])
  }

  #handle(channel: Channel, envelope: Envelope, payload: Buffer): void {
    const { name, id, body, error } = envelope
    if (name === undefined) this.#settle(id!, error, { result: body, payload })
    else void this.#answer(channel, envelope, payload)
  }

  #settle(id: number, error: Problem | undefined, reply: Required<Reply>): void {
    const pending = this.#pending.get(id)
    if (!pending) return
    this.#pending.delete(id)
    clearTimeout(pending.timer)
    if (error) pending.reject(HcomdError.fromProblem(error))
    else pending.resolve(reply)
  }

  async #answer(channel: Channel, { name, id, body }: Envelope, payload: Buffer): Promise<void> {
    let reply: Reply | undefined
    let error: Problem | undefined
    try {
      // Before the handler, as a reply that tells of a change cannot be refused.
      if (channel === 'data' && id !== undefined)
        this.#requireRoom(Math.min(this.#unsentBytes.bytes, GUESSED_REPLY_BYTES))
      reply = await this.host.handlers.get(name!)!(body, payload, this.rank)
    } catch (thrown) {
      if (!(thrown instanceof HcomdError)) this.host.onFault(thrown)
      error = HcomdError.from(thrown).toProblem()
    }
    if (id === undefined || this.closed) return
    try {
      this.#send(channel, { id, body: reply?.result, error }, reply?.payload)
    } catch (thrown) {
      this.host.onLost(this, `a reply could not be sent: ${(thrown as Error).message}`)
    }
  }
}
