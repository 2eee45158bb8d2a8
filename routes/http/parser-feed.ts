// Stands between a connection and Node's HTTP parser, and knows when that is between two requests. It costs a
// long upload up to a third of its speed, so only connections that make lookups get one.
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'

/** The most that libuv reads at once. More of the request nearly always follows. */
const FULL_READ_BYTES = 64 << 10

type DataListener = (chunk: Buffer) => void

export class ParserFeed {
  /** Whose head the parser has read, until it has read the rest. Nothing is kept longer, as it holds bodies. */
  #request: IncomingMessage | undefined
  #unanswered = 0
  #isBetweenRequests = false
  #lastByte: Buffer | undefined
  readonly #toParser: DataListener

  /** From now on `onData` gets what arrives. The socket must be flowing, or Node would never read from it again. */
  constructor(
    private readonly socket: Socket,
    private readonly onData: DataListener,
  ) {
    this.#toParser = socket.listeners('data')[0] as DataListener
    socket.on('data', onData).off('data', this.#toParser)
  }

  /** The next byte starts a request, and all before it have been answered. */
  get isIdle(): boolean {
    return this.#isBetweenRequests && this.#unanswered === 0
  }

  noteRequest(request: IncomingMessage, response: ServerResponse): void {
    this.#request = request
    this.#unanswered++
    response.on('close', () => this.#unanswered--)
  }

  /**
   * Node does not say where in a chunk a request ends, so the last byte goes alone: if that completes one, nothing of
   * the next has been read. It comes back through the stream, which the bytes before it may have paused.
   */
  pass(chunk: Buffer): void {
    // Its parser may be another connection's by now.
    if (this.socket.destroyed) return
    // There Node pauses for as long as the replies take, and the request would seem to have stopped arriving.
    const isBehindReplies = this.socket.writableLength > 0 || this.#unanswered > (this.#request ? 1 : 0)
    const whole = chunk.length === 1 || chunk.length >= FULL_READ_BYTES || isBehindReplies
    if (!whole) this.#lastByte = chunk.subarray(-1)
    this.#toParser(whole ? chunk : chunk.subarray(0, -1))
    const isComplete = this.#request?.complete === true
    if (isComplete) this.#request = undefined
    this.#isBetweenRequests = isComplete && chunk.length === 1
    this.#putBack()
  }

  /** For an upgrade, before the WebSocket puts back what the parser had left over. */
  stop(): void {
    this.socket.off('data', this.onData)
    this.#putBack()
  }

  #putBack(): void {
    const byte = this.#lastByte
    this.#lastByte = undefined
    if (byte) this.socket.unshift(byte)
  }
}
