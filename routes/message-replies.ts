// Whether a client has read a reply. HTTP does not say, but TCP does: a client that has read it asks again or closes
// in order, and one that closes with bytes unread, or before they came, resets the connection.
import type { ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import { TLSSocket } from 'node:tls'
import { limits } from '../src/contract/limits.js'
import type { Receipt } from '../src/services/messages/messages.js'

/** The replies that have left on a connection since its client was last heard. */
class Unconfirmed {
  #receipts: Receipt[] = []
  #bytesRead = 0

  constructor(private readonly socket: Socket) {
    // After the client's FIN a read no longer reports a reset. A write does, even of nothing.
    socket.prependListener(
      'end',
      () => socket.writable && socket.write('', (error) => this.#settleAtEnd(error)),
    )
    socket.on('close', () => this.#settleAtEnd(socket.errored))
    // For `Connection: close` Node closes both ways at once, and would never see the reset. With TLS that is as well:
    // its closing alert follows the reply, and clients that have read all of the reply leave that unread.
    if (!(socket instanceof TLSSocket))
      socket.destroySoon = () => void socket.end().setTimeout(limits.bodyIdleMs)
  }

  add(receipt: Receipt): void {
    if (this.#wasHeard()) this.#settle(true)
    this.#bytesRead = this.socket.bytesRead
    this.#receipts.push(receipt)
  }

  #wasHeard(): boolean {
    return this.socket.bytesRead > this.#bytesRead
  }

  #settleAtEnd(error: Error | null | undefined): void {
    this.#settle(this.#wasHeard() || !error)
  }

  #settle(read: boolean): void {
    // Oldest first, as clients that wait take them in the order in which they come back.
    for (const receipt of this.#receipts.splice(0)) receipt.settle(read)
  }
}

const connections = new WeakMap<Socket, Unconfirmed>()

/** Tells `receipt` what becomes of `response`, which is about to be written. */
export function followReply(socket: Socket, response: ServerResponse, receipt: Receipt): void {
  if (!connections.has(socket)) connections.set(socket, new Unconfirmed(socket))
  let sent = false
  response.prependOnceListener('finish', () => {
    // Node also reports a reply as finished when its last write has failed.
    sent = !socket.destroyed && !socket.errored
    if (!sent) return
    receipt.markSent()
    connections.get(socket)!.add(receipt)
  })
  response.once('close', () => sent || receipt.settle(false))
}
