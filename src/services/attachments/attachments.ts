// Memory that processes on this machine have mapped. HTTP gives a ticket, the socket the file, and the connection pins it.
import { randomBytes } from 'node:crypto'
import type { Socket } from 'node:net'
import type { AttachTicket, Pin } from '../../../schemas/attachments.js'
import { peerOf, type Segment } from '../../base/addon/segments.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import { HcomdError } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { AttachSocket, type SocketPlace } from './socket.js'
import type { Token, Tokens } from '../../base/rights/tokens.js'

/** A rank that takes longer to say who pins its memory is left out. */
const LIST_TIMEOUT_MS = 2000

export interface Offer {
  segment: Segment
  subject: Pick<Pin, 'kind' | 'name' | 'id' | 'version'>
  /** The caller has pinned the segment, and this ends that pin. It is called once, also if the offer fails. */
  unpin: () => void
}

export class Attachments {
  readonly #socket: AttachSocket
  readonly #tickets = new Map<string, Offer & { timer: NodeJS.Timeout; token?: Token }>()
  readonly #users = new Map<Socket, Token | undefined>()
  readonly #pins = new Set<Pin>()
  readonly #pinsOn: Method<{ id?: string }, Pin[]>

  constructor(
    private readonly cluster: Cluster,
    place: SocketPlace,
  ) {
    this.#socket = new AttachSocket(place, (ticket, socket) => this.#redeem(ticket, socket))
    this.#pinsOn = cluster.method('attachments.list', ({ id }) =>
      [...this.#pins].filter((pin) => id === undefined || pin.id === id),
    )
  }

  async offer(offer: Offer): Promise<AttachTicket> {
    try {
      const socket = await this.#socket.open()
      if (this.#tickets.size >= limits.attachments)
        throw new HcomdError('BUSY', `${limits.attachments} tickets are unused (attachments); retry later`)
      const ticket = randomBytes(16).toString('hex')
      const timer = setTimeout(() => this.#take(ticket).unpin(), limits.attachTicketMs).unref()
      this.#tickets.set(ticket, { ...offer, timer })
      return { socket, ticket, rank: this.cluster.rank, bytes: offer.segment.bytes }
    } catch (error) {
      offer.unpin()
      throw error
    }
  }

  /** On the ranks that answer. With `id`, only those of that region or weights. */
  async list(ranks: readonly number[], id?: string): Promise<Pin[]> {
    const ask = (rank: number) => this.#pinsOn(rank, { id }, { timeoutMs: LIST_TIMEOUT_MS }).catch(() => [])
    return (await Promise.all(ranks.map(ask))).flat()
  }

  /** Whose ticket it is. */
  tie(ticket: string, token: Token): void {
    const offer = this.#tickets.get(ticket)
    if (offer) offer.token = token
  }

  /** Ends their tickets and connections. What a process has mapped cannot be taken back. */
  endRevoked(tokens: Tokens): void {
    for (const [ticket, { token }] of this.#tickets)
      if (token && tokens.isRevoked(token)) this.#take(ticket).unpin()
    for (const [socket, token] of this.#users) if (token && tokens.isRevoked(token)) socket.destroy()
  }

  close(): void {
    this.#socket.close()
  }

  #take(ticket: string): Offer & { token?: Token } {
    const offer = this.#tickets.get(ticket)
    if (!offer) {
      const rule = `a ticket works once, for ${limits.attachTicketMs} ms, on the socket of the rank that gave it`
      throw new HcomdError('NOT_FOUND', `rank ${this.cluster.rank} has no such ticket; ${rule}`)
    }
    this.#tickets.delete(ticket)
    clearTimeout(offer.timer)
    return offer
  }

  #redeem(ticket: string, socket: Socket): void {
    const { segment, subject, unpin, token } = this.#take(ticket)
    const { bytes } = segment
    const pin = {
      ...subject,
      rank: this.cluster.rank,
      bytes,
      ...peerOf(socket),
      since: new Date().toISOString(),
    }
    this.#pins.add(pin)
    this.#users.set(socket, token)
    socket.once('close', () => {
      this.#pins.delete(pin)
      this.#users.delete(socket)
      unpin()
    })
    if (!segment.sendTo(socket, `${JSON.stringify({ bytes })}\n`)) socket.destroy()
  }
}
