// Calls between two ranks for one epoch: JSON on the control socket, and JSON with a payload on the data link.
import type { WebSocket } from 'ws'
import type { Runtime } from '../addon/runtime.js'
import { HcomdError, type Problem } from '../../contract/errors.js'
import type { Meeting } from './handshake.js'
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
  #closedBy: HcomdError | undefined
  #nextId = 1
  readonly #pending = new Map<number, Pending>()
  /** What came while the peer may already have given up on this rank, in order. */
  readonly #held: [Channel, Envelope, Buffer][] = []

  constructor(
    readonly socket: WebSocket,
    readonly meeting: Meeting,
    readonly pulse: Pulse,
    private readonly host: SessionHost,
  ) {
    this.rank = meeting.peer.rank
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

  /** Gives the peer something to hear on the data link. */
  stirDataLink(): void {
    // It fails only if the link has just broken, and the link reports that itself.
    try {
      this.#send('data', { name: 'ping' })
    } catch {
      return
    }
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
  }

  #send(channel: Channel, envelope: Envelope, payload?: Uint8Array): void {
    if (this.#closedBy) throw this.#closedBy
    const json = JSON.stringify(envelope)
    if (channel === 'control') this.socket.send(json)
    else this.host.runtime.send(this.rank, encodeHead(json), payload)
  }

  #receive(channel: Channel, message: Buffer): void {
    this.host.noticeStall()
    if (this.closed) return
    if (channel === 'control') this.pulse.noteControl()
    try {
      const end = channel === 'data' ? message.readUInt32LE() : message.length
      const json = message.toString('utf8', channel === 'data' ? LENGTH_BYTES : 0, end)
      const envelope = JSON.parse(json) as Envelope
      if (envelope.name === BUSY) return this.pulse.noteControl()
      if (envelope.name === HEARTBEAT) this.#handle(channel, envelope, NO_PAYLOAD)
      else this.#held.push([channel, envelope, message.subarray(end)])
      while (this.#held.length > 0 && this.pulse.peerStillCountsOnUs) this.#handle(...this.#held.shift()!)
    } catch {
      this.host.onLost(this, `it sent a malformed message on the ${channel} link`)
    }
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
