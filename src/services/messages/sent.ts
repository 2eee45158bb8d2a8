// Messages whose reply has left. They are kept for a repeated receive, and in case that reply was never read.
import { LRUCache } from 'lru-cache'
import type { Hold } from '../../base/budget.js'
import { limits } from '../../contract/limits.js'

/** What a small one costs with its objects and its timer. This is what bounds their number. */
const LEAST_BYTES = 2048

export class SentMessages<Message extends { id: string; payload: Uint8Array }> {
  readonly #inDoubt = this.#shelf()
  /** Their connections have shown that the reply was read, if perhaps only by a proxy. */
  readonly #confirmed = this.#shelf()

  constructor(private readonly hold: Hold) {}

  add(message: Message): void {
    this.#count(message, 1)
    this.#inDoubt.set(message.id, message)
  }

  get(id: string): Message | undefined {
    return this.#inDoubt.peek(id) ?? this.#confirmed.peek(id)
  }

  confirm(id: string): void {
    const message = this.#inDoubt.peek(id)
    if (!message) return
    this.#inDoubt.delete(id)
    this.#count(message, 1)
    this.#confirmed.set(id, message)
  }

  delete(id: string): boolean {
    return this.#inDoubt.delete(id) || this.#confirmed.delete(id)
  }

  deleteAll(unwanted: (message: Message) => boolean): void {
    for (const message of [...this.#inDoubt.values(), ...this.#confirmed.values()])
      if (unwanted(message)) this.delete(message.id)
  }

  /** The one that is least likely to be needed, so that sent messages never make a send wait. False if none is left. */
  forgetOne(): boolean {
    return (this.#confirmed.pop() ?? this.#inDoubt.pop()) !== undefined
  }

  #shelf(): LRUCache<string, Message> {
    return new LRUCache({
      ttl: limits.receivedMessageMs,
      ttlAutopurge: true,
      dispose: (message) => this.#count(message, -1),
    })
  }

  #count({ payload }: Message, change: 1 | -1): void {
    this.hold.resize(this.hold.bytes + change * Math.max(payload.length, LEAST_BYTES))
  }
}
