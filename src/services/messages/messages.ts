// Tagged messages between ranks. They go over the host links and take no engine slot.
import type { MessageEvent, MessageQuery, MessageStatus, SendOptions } from '../../../schemas/messages.js'
import type { Cluster, DataMethod } from '../../base/cluster/cluster.js'
import { type Idempotency, idempotencyOf, resultOf } from '../../base/idempotency/keys.js'
import { KeysInMemory } from '../../base/idempotency/memory.js'
import { HcomdError, invalid, quote, unavailable } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { Groups } from '../groups/groups.js'
import type { EventLog } from '../../base/events/event-log.js'
import { type Channel, channelKey, Mailbox, type Message, type Pattern } from './mailbox.js'

interface Envelope {
  group: string
  groupId: string
  tag: number
  credits: number
  idempotency?: Idempotency
}

/** How a receive ends its claim. It names the message by id, so it holds no memory past the message's time. */
export interface Receipt {
  /** The kernel has the whole reply. */
  markSent(): void
  /** Once: whether the client has read it. */
  settle(read: boolean): void
}

export interface Received {
  status: MessageStatus
  payload: Uint8Array
  /** Another receive has taken it too. */
  repeated: boolean
  receipt: Receipt
}

/** A send that was refused for want of room. */
interface Refused extends Envelope, Channel {
  bytes: number
}

const DEFAULT_TIMEOUT_MS = 30_000

function statusOf({ id, source, tag, payload }: Message): MessageStatus {
  return { id, source, tag, bytes: payload.length }
}

export class Messages {
  readonly #mailbox: Mailbox
  /** Of the sends to this rank: only here is it known whether one arrived. */
  readonly #keys: KeysInMemory
  /** The latest of each channel, oldest first. */
  readonly #refused = new Map<string, Refused>()
  readonly #deliver: DataMethod<Envelope, string>

  constructor(
    private readonly cluster: Cluster,
    private readonly groups: Groups,
    private readonly events: EventLog,
  ) {
    this.#mailbox = new Mailbox(cluster.budget)
    this.#keys = new KeysInMemory(cluster.budget)
    this.#deliver = cluster.dataMethod('messages.deliver', (envelope: Envelope, payload, source) => {
      try {
        return { result: this.#accept(envelope, source, payload) }
      } catch (error) {
        throw error instanceof HcomdError ? error.with({ outcome: 'none' }) : error
      }
    })
    cluster.on('state', (rank, state) => {
      if (state === 'down') this.#mailbox.dismissWaiters(({ source }) => source === rank, unavailable([rank]))
    })
    groups.on('dropped', (id) => this.#forgetGroup(id))
  }

  /** Resolves once the message is in the mailbox of rank `to`. */
  async send(options: SendOptions, payload: Uint8Array, key?: string): Promise<void> {
    const { to, tag = 0, credits = limits.messageCreditsPerTag } = options
    const { id: groupId, name: group } = this.#groupWith(options.group, to)
    // Under a key this may be a repeat of a send that arrived.
    if (this.cluster.stateOf(to) !== 'up') throw unavailable([to]).with({ outcome: key ? 'unknown' : 'none' })
    const channel = { groupId, source: this.cluster.rank, tag }
    const idempotency = idempotencyOf(key, () => [`${channelKey(channel)}\n`, payload])
    try {
      const { result: id } = await this.#deliver(to, { group, groupId, tag, credits, idempotency }, payload)
      const route = { group, source: this.cluster.rank, to, tag }
      this.events.announce({ type: 'message', event: 'sendComplete', ...route, id, bytes: payload.length })
    } catch (thrown) {
      const error = HcomdError.from(thrown)
      // Only the receiver knows what became of the earlier tries under a key.
      const isSure = error.facts.outcome === 'none' || (key === undefined && !error.isUnanswered)
      throw error.with({ outcome: isSure ? 'none' : 'unknown' })
    }
  }

  async probe(query: MessageQuery, left: AbortSignal): Promise<MessageStatus> {
    return statusOf(await this.#match(query, false, left))
  }

  async receive({ id, ...query }: MessageQuery & { id?: string }, left: AbortSignal): Promise<Received> {
    const [other] = Object.keys(query)
    if (id !== undefined && other) throw invalid(`an id names one message; leave out ${quote(other)}`)
    const message = id === undefined ? await this.#match(query, true, left) : this.#mailbox.claim(id)
    const { payload, claims } = message
    return { status: statusOf(message), payload, repeated: claims > 1, receipt: this.#receiptFor(message.id) }
  }

  groupOf(id: string): string {
    return this.#mailbox.get(id).group
  }

  /** Ends the long polls, which would hold up a stopping rank. */
  close(): void {
    this.#mailbox.dismissWaiters(() => true, unavailable([this.cluster.rank], 'stopping'))
  }

  #groupWith(name: string | undefined, peer: number | undefined): { id: string; name: string } {
    const group = this.groups.get(name)
    for (const rank of [this.cluster.rank, peer ?? this.cluster.rank]) {
      if (group.ranks.includes(rank)) continue
      throw invalid(`rank ${rank} is not in the group ${group.name}, whose ranks are ${quote(group.ranks)}`)
    }
    return group
  }

  async #match(query: MessageQuery, claims: boolean, left: AbortSignal): Promise<Message> {
    const { source, tag, timeoutMs = DEFAULT_TIMEOUT_MS } = query
    const pattern: Pattern = { groupId: this.#groupWith(query.group, source).id, source, tag }
    const present = this.#mailbox.find(pattern, claims)
    if (present) return present
    const ranks = source === undefined ? undefined : [source]
    if (ranks && this.cluster.stateOf(source!) === 'down') throw unavailable(ranks)

    const waiting = new AbortController()
    const leave = () => waiting.abort(new HcomdError('CANCELLED', 'the client has left'))
    const timer = setTimeout(() => {
      const wanted = `from ${ranks ? `rank ${source}` : 'any rank'} with ${tag === undefined ? 'any tag' : `tag ${tag}`}`
      waiting.abort(new HcomdError('TIMEOUT', `no message ${wanted} came within ${timeoutMs} ms`, { ranks }))
    }, timeoutMs)
    if (left.aborted) leave()
    left.addEventListener('abort', leave)
    try {
      return await this.#mailbox.wait(pattern, claims, waiting.signal)
    } finally {
      clearTimeout(timer)
    }
  }

  #accept(envelope: Envelope, source: number, payload: Uint8Array): string {
    const { group, groupId, tag, credits, idempotency } = envelope
    const earlier = idempotency && resultOf(this.#keys, idempotency)
    if (earlier !== undefined) return this.#mailbox.idOf(earlier)
    if (this.groups.get(group).id !== groupId) {
      throw new HcomdError('NOT_FOUND', `the group ${group} was dropped meanwhile`)
    }
    const channel = { groupId, source, tag }
    // A view would keep alive the larger buffer that it came in, which no limit counts.
    const own = payload.buffer.byteLength > payload.length + 1024 ? new Uint8Array(payload) : payload
    let message: Message
    try {
      const congestion = this.#mailbox.congestion(channel, payload.length, credits)
      if (congestion)
        throw new HcomdError(
          'BUSY',
          `at rank ${this.cluster.rank}, ${congestion}; retry once it has received`,
        )
      if (idempotency) this.#keys.makeRoom()
      message = this.#mailbox.put({ ...channel, group, payload: own })
    } catch (busy) {
      this.#noteRefused({ ...envelope, source, bytes: payload.length })
      throw busy
    }
    if (idempotency) this.#keys.remember(idempotency, message.number)
    this.#announce('receiveRequest', message)
    return message.id
  }

  #noteRefused(send: Refused): void {
    this.#refused.set(channelKey(send), send)
    if (this.#refused.size > limits.messageWaiters) this.#refused.delete(this.#refused.keys().next().value!)
  }

  #receiptFor(id: string): Receipt {
    return {
      markSent: () => {
        const message = this.#mailbox.markSent(id)
        if (!message) return
        this.#announce('receiveComplete', message)
        this.#relieve()
      },
      settle: (read) => {
        if (read) return this.#mailbox.confirm(id)
        const back = this.#mailbox.unclaim(id)
        if (back) this.#announce('receiveRequest', back)
      },
    }
  }

  #relieve(): void {
    for (const [key, send] of this.#refused) {
      if (this.#mailbox.congestion(send, send.bytes, send.credits)) continue
      this.#refused.delete(key)
      const { group, source, tag } = send
      this.events.announce({
        type: 'message',
        event: 'congestionRelief',
        group,
        source,
        to: this.cluster.rank,
        tag,
      })
    }
  }

  #forgetGroup(id: string): void {
    this.#mailbox.removeGroup(id)
    const dropped = new HcomdError('NOT_FOUND', 'the group was dropped meanwhile')
    this.#mailbox.dismissWaiters(({ groupId }) => groupId === id, dropped)
    for (const [key, { groupId }] of this.#refused) if (groupId === id) this.#refused.delete(key)
    this.#relieve()
  }

  #announce(event: MessageEvent['event'], message: Message): void {
    this.events.announce({
      type: 'message',
      event,
      group: message.group,
      to: this.cluster.rank,
      ...statusOf(message),
    })
  }
}
