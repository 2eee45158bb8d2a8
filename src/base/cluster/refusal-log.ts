import type { BaseLogger } from 'pino'

const REPEAT_MS = 60_000
const MOST_REASONS = 32

/** Ranks dial again and again, so each reason for refusing one is logged once in a while. */
export class RefusalLog {
  readonly #logged = new Set<string>()

  constructor(private readonly log: BaseLogger) {}

  note(peer: number | undefined, reason: string): void {
    if (this.#logged.has(reason) || this.#logged.size >= MOST_REASONS) return
    this.#logged.add(reason)
    setTimeout(() => this.#logged.delete(reason), REPEAT_MS).unref()
    this.log.error({ peer, reason }, 'a peer was not admitted')
  }
}
