import type { ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import type { App } from './app.js'

/**
 * When a connection ends, Node closes the response that it was sending but not those queued behind it.
 * Buffers, joins and the drain all wait for that event.
 */
export function closeQueuedResponses(app: App): void {
  const queues = new WeakMap<Socket, Set<ServerResponse>>()

  function queueOf(socket: Socket): Set<ServerResponse> {
    const known = queues.get(socket)
    if (known) return known
    const queue = new Set<ServerResponse>()
    queues.set(socket, queue)
    socket.once('close', () => queue.forEach((response) => response.destroy().emit('close')))
    return queue
  }

  app.server.prependListener('request', ({ socket }, response) => {
    if (response.socket) return
    const queue = queueOf(socket).add(response)
    response.once('socket', () => queue.delete(response))
  })
}
