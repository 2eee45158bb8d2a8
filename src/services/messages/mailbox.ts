// The messages that have reached this rank, and the clients that wait for one. Knows nothing of peers.
import { randomBytes } from 'node:crypto'
import { HcomdError, quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'

/** Messages of one channel keep their order and share its credits. */
export interface Channel {
  groupId: string
  source: number
  tag: number
}

/** An omitted source or tag matches any. */
export type Pattern = Pick<Channel, 'groupId'> & Partial<Channel>

export interface Message extends Channel {
  id: string
  group: string
  payload: Uint8Array
}

interface Waiter {
  pattern: Pattern
  claims: boolean
  resolve(message: Message): void
  reject(error: Error): void
}

export function channelKey({ groupId, source, tag }: Channel): string {
  return `${groupId} ${source} ${tag}`
}

function matches(
  message: Message,
  { groupId, source = message.source, tag = message.tag }: Pattern,
): boolean {
  return message.groupId === groupId && message.source === source && message.tag === tag
}

/**
 * Receiving has two steps, so that a message outlives a client that leaves: a claim hides it from the
 * others, and then it is either removed or put back in its old place.
 */
export class Mailbox {
  /** In order of arrival. */
  readonly #messages = new Map<string, Message>()
  readonly #claimed = new Set<Message>()
  readonly #spentCredits = new Map<string, number>()
  readonly #waiters = new Set<Waiter>()
  /** An id from before a restart must not name a new message. */
  readonly #idPrefix = randomBytes(6).toString('hex')
  #lastNumber = 0
  #bytes = 0

  /** Why a message has no room now, or undefined if it has. */
  congestion(channel: Channel, bytes: number, credits: number): string | undefined {
    if ((this.#spentCredits.get(channelKey(channel)) ?? 0) >= credits) {
      return `the ${credits} credits of tag ${channel.tag} are spent`
    }
    if (this.#messages.size >= limits.mailboxMessages) {
      return `the mailbox holds its limit of ${limits.mailboxMessages} messages (mailboxMessages)`
    }
    if (this.#bytes + bytes > limits.mailboxBytes) {
      return `the mailbox would pass its limit of ${limits.mailboxBytes} bytes (mailboxBytes)`
    }
    return undefined
  }

  /** Only when there is no `congestion`. */
  put(content: Omit<Message, 'id'>): Message {
    const message = { ...content, id: `${this.#idPrefix}-${++this.#lastNumber}` }
    this.#messages.set(message.id, message)
    this.#account(message, 1)
    this.#offer(message)
    return message
  }

  /** The oldest match that nobody has claimed. */
  find(pattern: Pattern, claims: boolean): Message | undefined {
    for (const message of this.#messages.values()) {
      if (!matches(message, pattern) || this.#claimed.has(message)) continue
      if (claims) this.#claimed.add(message)
      return message
    }
    return undefined
  }

  /** For a pattern that `find` has no match for. Rejects with the reason of `signal`. */
  wait(pattern: Pattern, claims: boolean, signal: AbortSignal): Promise<Message> {
    signal.throwIfAborted()
    if (this.#waiters.size >= limits.messageWaiters) {
      throw new HcomdError(
        'BUSY',
        `${limits.messageWaiters} clients already wait for messages here (messageWaiters); retry later`,
      )
    }
    return new Promise((resolve, reject) => {
      const waiter = { pattern, claims, resolve, reject }
      this.#waiters.add(waiter)
      signal.addEventListener('abort', () => this.#dismiss(waiter, signal.reason as Error), { once: true })
    })
  }

  claim(id: string): Message {
    const message = this.#messages.get(id)
    if (!message || this.#claimed.has(message)) {
      throw new HcomdError(
        'NOT_FOUND',
        `this rank holds no message ${quote(id)}; another client may have received it, so probe again`,
      )
    }
    this.#claimed.add(message)
    return message
  }

  putBack(message: Message): void {
    if (this.#claimed.delete(message)) this.#offer(message)
  }

  remove(message: Message): void {
    this.#claimed.delete(message)
    if (this.#messages.delete(message.id)) this.#account(message, -1)
  }

  removeGroup(groupId: string): void {
    for (const message of this.#messages.values()) if (message.groupId === groupId) this.remove(message)
  }

  dismissWaiters(affected: (pattern: Pattern) => boolean, error: Error): void {
    for (const waiter of this.#waiters) if (affected(waiter.pattern)) this.#dismiss(waiter, error)
  }

  #dismiss(waiter: Waiter, error: Error): void {
    if (this.#waiters.delete(waiter)) waiter.reject(error)
  }

  #account(message: Message, change: 1 | -1): void {
    this.#bytes += change * message.payload.length
    const key = channelKey(message)
    const spent = (this.#spentCredits.get(key) ?? 0) + change
    if (spent > 0) this.#spentCredits.set(key, spent)
    else this.#spentCredits.delete(key)
  }

  /** First come, first served: probes see it until a receive claims it. */
  #offer(message: Message): void {
    for (const waiter of this.#waiters) {
      if (!matches(message, waiter.pattern)) continue
      this.#waiters.delete(waiter)
      waiter.resolve(message)
      if (waiter.claims) return void this.#claimed.add(message)
    }
  }
}
