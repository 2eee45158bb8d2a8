// Bounds what clients can make a rank hold by staying connected: sockets, unread replies, half-sent messages.
import type { IncomingMessage } from 'node:http'
import type { Socket } from 'node:net'
import type { WebSocket } from 'ws'
import type { Budget } from '../../src/base/budget.js'
import { Caller } from '../../src/base/caller.js'
import { PEER_PATH } from '../../src/base/cluster/dial.js'
import { HcomdError } from '../../src/contract/errors.js'
import { limits } from '../../src/contract/limits.js'
import { whenGone } from './answers.js'
import type { App } from './app.js'

const SWEEP_MS = 500
/** Past the limit a request is still read, to be refused, and peers still get in. Past this, not even that. */
const SPARE_CONNECTIONS = 1024
/** Beside its data, the most that a client's ping or pong takes. */
const CONTROL_FRAME_BYTES = 6
const MOST_UNREAD_PONGS = 1000
/** A smaller reply is in the kernel's buffers at once. */
const COUNTED_REPLY_CHARACTERS = 16 << 10

const callers = new WeakMap<Socket, Caller>()

/** A client has left once its connection has closed. */
export function callerOf(socket: Socket): Caller {
  const known = callers.get(socket)
  if (known) return known
  const caller = new Caller()
  callers.set(socket, caller)
  if (socket.destroyed) caller.leave()
  socket.once('close', () => caller.leave())
  return caller
}

/**
 * Counts a message from its first byte. There is no way to answer a client in mid-message, so one that finds no
 * room is cut off. Gives a check for the sweep, which also cuts off one that has stopped half way.
 */
function boundMessages(websocket: WebSocket, socket: Socket, budget: Budget): () => void {
  const hold = budget.take('bodyBytesInFlight')
  let idleMs = 0
  let unreadPongs = 0
  socket.prependListener('data', ({ length }: Buffer) => {
    idleMs = 0
    if (socket.destroyed) return
    if (budget.refusal(hold.share, length, hold.bytes)) websocket.terminate()
    else hold.resize(hold.bytes + length)
  })
  const passControlFrame = ({ length }: Buffer) =>
    hold.resize(Math.max(0, hold.bytes - length - CONTROL_FRAME_BYTES))
  websocket.on('message', () => hold.release()).on('pong', passControlFrame)
  websocket.on('ping', (data) => {
    passControlFrame(data)
    unreadPongs = socket.writableLength > 0 ? unreadPongs + 1 : 0
    if (unreadPongs > MOST_UNREAD_PONGS) websocket.terminate()
  })
  socket.once('close', () => hold.release())
  return () => {
    idleMs = hold.bytes > 0 && !websocket.isPaused ? idleMs + SWEEP_MS : 0
    if (idleMs > limits.bodyIdleMs) websocket.terminate()
  }
}

/** Whoever makes a reply of bytes counts it. This is for JSON that Fastify has made of an object. */
function countTextReplies(app: App): void {
  app.addHook('onSend', (request, reply, payload, done) => {
    if (typeof payload === 'string' && payload.length > COUNTED_REPLY_CHARACTERS) {
      // The string, and the bytes that the socket makes of it.
      const bytes = 2 * payload.length
      const hold = app.budget.take('replyBytesInFlight')
      // A change has been made by now, and its reply must not say BUSY.
      if (request.method === 'GET') hold.add(bytes)
      else hold.resize(bytes)
      whenGone(reply, () => hold.release())
    }
    done(null, payload)
  })
}

export function boundConnections(app: App, secure: boolean): void {
  /** With each WebSocket's own check. */
  const connections = new Map<Socket, (() => void) | undefined>()
  const { server } = app
  server.maxConnections = limits.connections + SPARE_CONNECTIONS
  server.headersTimeout = limits.bodyIdleMs
  server.on(secure ? 'secureConnection' : 'connection', (socket: Socket) => {
    connections.set(socket, undefined)
    socket.on('close', () => connections.delete(socket))
  })
  setInterval(() => {
    for (const [socket, check] of connections) {
      check?.()
      // Node ends an HTTP connection whose write has not moved for this long, and resets it at the next request.
      if (socket.writableLength > 0 && !socket.timeout) socket.setTimeout(limits.bodyIdleMs)
    }
  }, SWEEP_MS).unref()

  app.websocketServer.on('connection', (websocket: WebSocket, { socket, url }: IncomingMessage) => {
    if (url === PEER_PATH) connections.delete(socket)
    else if (connections.has(socket)) connections.set(socket, boundMessages(websocket, socket, app.budget))
  })

  app.addHook('onRequest', ({ raw, routeOptions: { config } }, reply, done) => {
    if (connections.size <= limits.connections || config.open) return done()
    reply.raw.once('finish', () => raw.socket.destroySoon())
    done(
      new HcomdError(
        'BUSY',
        `this rank has more than ${limits.connections} connections (connections); retry`,
      ),
    )
  })
  countTextReplies(app)
}
