// Flow control for one client of /v1/rpc. Past a limit it stops reading, so a client may send as many
// requests as it likes and the rank holds only a bounded number of them and of their replies.
import type { Socket } from 'node:net'
import type { WebSocket } from 'ws'
import type { Budget, Hold } from '../src/base/budget.js'
import { limits } from '../src/contract/limits.js'

export interface Frame {
  data: Buffer | string
  binary: boolean
  /** For data that is counted already. Told whether the socket is done with it. */
  release?: (reusable: boolean) => void
}

/** Never rejects. `hold` counts the request. */
export type Answerer = (data: Buffer, binary: boolean, hold: Hold) => Promise<Frame>

export class RpcSocket {
  /** What had been read already when reading stopped. */
  readonly #backlog: Parameters<Answerer>[] = []
  #calls = 0
  #requestBytes = 0
  #stall: NodeJS.Timeout | undefined

  constructor(
    private readonly socket: WebSocket,
    private readonly stream: Socket,
    private readonly budget: Budget,
    private readonly answer: Answerer,
  ) {
    socket.on('message', (data: Buffer, binary) => {
      this.#backlog.push([data, binary, budget.take('bodyBytesInFlight').resize(data.length)])
      this.#pump()
    })
    socket.on('close', () => {
      clearTimeout(this.#stall)
      for (const [, , hold] of this.#backlog.splice(0)) hold.release()
    })
  }

  #pump(): void {
    const { socket } = this
    const isUnread = (): boolean => socket.bufferedAmount > limits.socketUnsentBytes
    const isFull = (): boolean =>
      this.#calls >= limits.rpcInFlight || this.#requestBytes > limits.jsonBodyBytes || isUnread()
    if (socket.readyState !== socket.OPEN) return
    while (this.#backlog.length > 0 && !isFull()) void this.#call(...this.#backlog.shift()!)
    if (isFull()) socket.pause()
    else if (socket.isPaused) socket.resume()
    if (isUnread()) this.#stall ??= setTimeout(() => socket.terminate(), limits.bodyIdleMs)
  }

  async #call(request: Buffer, isBinary: boolean, hold: Hold): Promise<void> {
    this.#calls++
    this.#requestBytes += request.length
    const { data, binary, release } = await this.answer(request, isBinary, hold)
    hold.release()
    const unsent = release ? undefined : this.budget.take('replyBytesInFlight').resize(data.length)
    // Replies that are ready together leave in one system call.
    if (!this.stream.writableCorked) {
      this.stream.cork()
      process.nextTick(() => this.stream.uncork())
    }
    const { length } = request
    this.socket.send(data, { binary }, (error) => {
      release?.(!error)
      unsent?.release()
      this.#calls--
      this.#requestBytes -= length
      clearTimeout(this.#stall)
      this.#stall = undefined
      this.#pump()
    })
    this.#pump()
  }
}
