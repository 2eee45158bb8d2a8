// The messages that have reached this rank, and the clients that wait for one. Knows nothing of peers.
import { randomBytes } from 'node:crypto'
import type { Budget, Hold } from '../../base/budget.js'
import { invariant } from '../../base/invariant.js'
import { HcomdError, quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { SentMessages } from './sent.js'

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
  /** Rises in order of arrival. */
  number: number
  group: string
  payload: Uint8Array
  /** The receives that have taken it and are not known to have failed. With any, no pattern matches it. */
  claims: number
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
 * A claim hides a message. Once a reply with it has left, it is `sent`: its credit and its room are free, but it can
 * still be claimed by id. Whenever its last claim fails, before or after that, it is put back in its old place.
 */
export class Mailbox {
  readonly #unsent = new Map<string, Message>()
  readonly #unsentBytes: Hold
  /** In order of arrival. */
  #unclaimed: Message[] = []
  readonly #sent: SentMessages<Message>
  readonly #spentCredits = new Map<string, number>()
  readonly #waiters = new Set<Waiter>()
  /** An id from before a restart must not name a new message. */
  readonly #idPrefix = randomBytes(6).toString('hex')
  #lastNumber = 0

  constructor(private readonly budget: Budget) {
    this.#unsentBytes = budget.take('mailboxBytes')
    this.#sent = new SentMessages(budget.take('mailboxBytes'))
  }

  idOf(number: number): string {
    return `${this.#idPrefix}-${number}`
  }

  /** Why a message has no room now, or undefined if it has. */
  congestion(channel: Channel, bytes: number, credits: number): string | undefined {
    if ((this.#spentCredits.get(channelKey(channel)) ?? 0) >= credits) {
      return `the ${credits} credits of tag ${channel.tag} are spent`
    }
    if (this.#unsent.size >= limits.mailboxMessages) {
      return `the mailbox holds its limit of ${limits.mailboxMessages} messages (mailboxMessages)`
    }
    if (this.#unsentBytes.bytes + bytes > limits.mailboxBytes) {
      return `the mailbox would pass its limit of ${limits.mailboxBytes} bytes (mailboxBytes)`
    }
    return undefined
  }

  /** Only when there is no `congestion`. Throws BUSY if the rank as a whole has no room. */
  put(content: Omit<Message, 'id' | 'number' | 'claims'>): Message {
    for (let refusal; (refusal = this.budget.refusal('mailboxBytes', content.payload.length));) {
      if (!this.#sent.forgetOne()) throw refusal
    }
    const number = ++this.#lastNumber
    const message = { ...content, id: this.idOf(number), number, claims: 0 }
    this.#account(message, 1)
    this.#offer(message)
    return message
  }

  /** The oldest match that nobody has claimed. */
  find(pattern: Pattern, claims: boolean): Message | undefined {
    const message = this.#unclaimed.find((each) => matches(each, pattern))
    return message && claims ? this.claim(message.id) : message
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

  get(id: string): Message {
    const message = this.#unsent.get(id) ?? this.#sent.get(id)
    if (!message) {
      throw new HcomdError(
        'NOT_FOUND',
        `this rank holds no message ${quote(id)}; if it was received, it is no longer kept (receivedMessageMs)`,
      )
    }
    return message
  }

  claim(id: string): Message {
    const message = this.get(id)
    if (message.claims++ > 0) return message
    const place = this.#unclaimed.indexOf(message)
    invariant(place >= 0, 'a message is neither claimed nor waiting')
    this.#unclaimed.splice(place, 1)
    return message
  }

  /** Gives the message, unless it was sent before or has gone with its group. */
  markSent(id: string): Message | undefined {
    const message = this.#unsent.get(id)
    if (!message) return undefined
    this.#account(message, -1)
    this.#sent.add(message)
    return message
  }

  confirm(id: string): void {
    this.#sent.confirm(id)
  }

  /** Ends a claim that failed. Gives the message if it had been sent, and is now back. */
  unclaim(id: string): Message | undefined {
    const message = this.#unsent.get(id) ?? this.#sent.get(id)
    if (!message || --message.claims > 0) return undefined
    const wasSent = this.#sent.delete(id)
    if (wasSent) this.#account(message, 1)
    this.#offer(message)
    return wasSent ? message : undefined
  }

  removeGroup(groupId: string): void {
    const inGroup = (message: Message) => message.groupId === groupId
    for (const message of this.#unsent.values()) if (inGroup(message)) this.#account(message, -1)
    this.#unclaimed = this.#unclaimed.filter((message) => !inGroup(message))
    this.#sent.deleteAll(inGroup)
  }

  dismissWaiters(affected: (pattern: Pattern) => boolean, error: Error): void {
    for (const waiter of this.#waiters) if (affected(waiter.pattern)) this.#dismiss(waiter, error)
  }

  #dismiss(waiter: Waiter, error: Error): void {
    if (this.#waiters.delete(waiter)) waiter.reject(error)
  }

  #account(message: Message, change: 1 | -1): void {
    if (change > 0) this.#unsent.set(message.id, message)
    else this.#unsent.delete(message.id)
    this.#unsentBytes.resize(this.#unsentBytes.bytes + change * message.payload.length)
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
      if (waiter.claims) return void message.claims++
    }
    const place = this.#unclaimed.findLastIndex(({ number }) => number < message.number) + 1
    this.#unclaimed.splice(place, 0, message)
  }
}
