// Bounds what clients can make a rank hold by staying connected: sockets, unread replies, half-sent messages.
import type { IncomingMessage } from 'node:http'
import type { Socket } from 'node:net'
import type { WebSocket } from 'ws'
import { PEER_PATH } from '../../src/base/cluster/dial.js'
import { HcomdError } from '../../src/contract/errors.js'
import { limits } from '../../src/contract/limits.js'
import type { App } from './app.js'

const SWEEP_MS = 500
/** Past the limit a request is still read, to be refused, and peers still get in. Past this, not even that. */
const SPARE_CONNECTIONS = 1024
/** The most that a streamed body keeps in memory, by whether its length is known. */
const STREAM_HELD_BYTES = { declared: 4 << 20, chunked: 64 << 20 }

interface Holder {
  /** Read and still in memory. Other bodies are counted where they are read. */
  arrivingBytes: () => number
  /** How many sweeps in a row have found it holding something. */
  age: number
}

const NOTHING = () => 0

class Connections {
  readonly holders = new Map<Socket, Holder>()

  add(socket: Socket): void {
    this.holders.set(socket, { arrivingBytes: NOTHING, age: 0 })
    socket.on('close', () => this.holders.delete(socket))
  }

  /** Counts what arrives from now on, up to `mostBytes`. */
  countArrivals(socket: Socket, mostBytes: number): void {
    const start = socket.bytesRead
    const holder = this.holders.get(socket)
    if (holder)
      Object.assign(holder, { arrivingBytes: () => Math.min(mostBytes, socket.bytesRead - start), age: 0 })
  }

  sweep(): void {
    for (const [socket, holder] of this.holders) {
      holder.age = socket.writableLength + holder.arrivingBytes() > 0 ? holder.age + 1 : 0
      // Node ends an HTTP connection whose write has not moved for this long, and resets it at the next request.
      if (socket.writableLength > 0 && !socket.timeout) socket.setTimeout(limits.bodyIdleMs)
    }
    this.#shed(limits.replyBytesInFlight, (socket) => socket.writableLength)
    this.#shed(limits.bodyBytesInFlight, (_, holder) => holder.arrivingBytes())
  }

  /** There is no way to answer a client in mid-message, so those who have held the most for longest are cut off. */
  #shed(limitBytes: number, bytesOf: (socket: Socket, holder: Holder) => number): void {
    let total = 0
    for (const [socket, holder] of this.holders) total += bytesOf(socket, holder)
    if (total <= limitBytes) return
    const held = [...this.holders].map(([socket, holder]) => ({
      socket,
      bytes: bytesOf(socket, holder),
      age: holder.age,
    }))
    for (const { socket, bytes } of held.sort((a, b) => b.bytes * b.age - a.bytes * a.age)) {
      if (total <= limitBytes) return
      total -= bytes
      socket.destroy()
    }
  }
}

export function boundConnections(app: App, secure: boolean): void {
  const connections = new Connections()
  const { server } = app
  server.maxConnections = limits.connections + SPARE_CONNECTIONS
  server.headersTimeout = limits.bodyIdleMs
  server.on(secure ? 'secureConnection' : 'connection', (socket: Socket) => connections.add(socket))
  setInterval(() => connections.sweep(), SWEEP_MS).unref()

  app.websocketServer.on('connection', (websocket: WebSocket, { socket, url }: IncomingMessage) => {
    if (url === PEER_PATH) return void connections.holders.delete(socket)
    const restart = () => connections.countArrivals(socket, Infinity)
    websocket.on('message', restart).on('ping', restart)
    restart()
  })

  app.addHook('onRequest', ({ raw, routeOptions: { config } }, reply, done) => {
    if (connections.holders.size > limits.connections && !config.open) {
      reply.raw.once('finish', () => raw.socket.destroySoon())
      throw new HcomdError(
        'BUSY',
        `this rank has more than ${limits.connections} connections (connections); retry`,
      )
    }
    if (config.rawBody === 'stream') {
      connections.countArrivals(
        raw.socket,
        STREAM_HELD_BYTES[raw.headers['content-length'] ? 'declared' : 'chunked'],
      )
      reply.raw.once('close', () => connections.countArrivals(raw.socket, 0))
    }
    done()
  })
}
