// The signs of life in one session: whether this rank still hears the peer, and the peer still hears it.

const HEARTBEATS_PER_SILENCE = 6

const LONGEST_HEARTBEAT_MS = 1000
const HICCUP_MS = 1500

export function heartbeatMsOf(silenceMs: number): number {
  return Math.min(Math.floor(silenceMs / HEARTBEATS_PER_SILENCE), LONGEST_HEARTBEAT_MS)
}

/** Both times are by the clock of the rank that they came from, so no clocks need agree. */
export interface Beat {
  sentAt: number
  /** The `sentAt` of the latest beat that came the other way. */
  echo?: number
}

export class Pulse {
  #controlHeardAt = performance.now()
  #dataHeardAt = performance.now()
  #dataArrivals: number | undefined
  /** The peer has heard from this rank at this time or later. */
  #confirmedAt = performance.now()
  #echo: number | undefined
  /** Half a heartbeat short of the limit, as ticks and timers are never exact. */
  readonly #nearSilenceMs: number

  /** Make it before the handshake, which is the first thing that the peer hears. */
  constructor(private readonly silenceMs: number) {
    this.#nearSilenceMs = silenceMs - heartbeatMsOf(silenceMs) / 2
  }

  /**
   * Otherwise the peer may have failed its calls for silence and told its clients so. A request that a mended
   * network delivers after that must not take effect, or it could overwrite a later write.
   */
  get peerStillCountsOnUs(): boolean {
    return performance.now() - this.#confirmedAt < this.#nearSilenceMs
  }

  /** The data link is well on its way to the silence limit, while the control link is not. */
  get dataAloneIsFading(): boolean {
    const since = performance.now() - this.silenceMs / 2
    return this.#dataArrivals !== undefined && this.#dataHeardAt < since && this.#controlHeardAt > since
  }

  /** For people: how long the peer has not been heard, once that is past a hiccup. */
  get silentMs(): number | undefined {
    const ms = Math.round(performance.now() - this.#controlHeardAt)
    return ms > heartbeatMsOf(this.silenceMs) + HICCUP_MS ? ms : undefined
  }

  nextBeat(): Beat {
    return { sentAt: performance.now(), echo: this.#echo }
  }

  noteBeat({ sentAt, echo }: Beat): void {
    this.#echo = sentAt
    this.#confirmedAt = echo ?? this.#confirmedAt
  }

  noteControl(): void {
    this.#controlHeardAt = performance.now()
  }

  /**
   * Once a heartbeat: why the peer counts as lost, if it does. What came during the `lateMs` for which this
   * rank was busy has not been read yet, so that time is not the peer's silence. `dataArrivals` is the data
   * link's count, where that link is watched.
   */
  check(lateMs: number, dataArrivals: number | undefined): string | undefined {
    const now = performance.now()
    this.#controlHeardAt = Math.min(now, this.#controlHeardAt + lateMs)
    const dataMoved = dataArrivals === undefined || dataArrivals !== this.#dataArrivals
    this.#dataHeardAt = dataMoved ? now : this.#dataHeardAt + lateMs
    this.#dataArrivals = dataArrivals

    if (now - this.#controlHeardAt > this.silenceMs) return `silent for ${this.silenceMs} ms`
    if (now - this.#dataHeardAt > this.#nearSilenceMs)
      return `its data link was silent for ${this.silenceMs} ms`
    return undefined
  }
}
