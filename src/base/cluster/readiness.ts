// How far this rank is from serving clients. Every transition is in the table below.
import { unavailable } from '../../contract/errors.js'

export type Stage =
  /** Reading its data folder. */
  | 'restoring'
  /** Waiting for a peer to vouch for its copy of the catalog. */
  | 'joining'
  | 'serving'
  /** It was stopped for so long that its peers gave up on it, and is meeting them again. */
  | 'waking'
  /** Finishing the requests that it has taken. */
  | 'draining'
  | 'stopped'

type Step = 'restored' | 'joined' | 'stalled' | 'settled' | 'stopAsked' | 'drained'

/** A step that a stage does not list leaves it as it is: a stop, for one, overtakes a start. */
const transitions: Record<Stage, Partial<Record<Step, Stage>>> = {
  restoring: { restored: 'joining', stopAsked: 'stopped' },
  joining: { joined: 'serving', stopAsked: 'stopped' },
  serving: { stalled: 'waking', stopAsked: 'draining' },
  waking: { settled: 'serving', stopAsked: 'draining' },
  draining: { drained: 'stopped' },
  stopped: {},
}

const refusals: Record<Exclude<Stage, 'serving'>, string> = {
  restoring: 'still starting',
  joining: 'still starting',
  waking: 'waking from a stall',
  draining: 'stopping',
  stopped: 'stopping',
}

export class Readiness {
  #stage: Stage = 'restoring'

  constructor(private readonly rank: number) {}

  get stage(): Stage {
    return this.#stage
  }

  /** It has its data and a catalog that was vouched for, and answers its peers. */
  get hasJoined(): boolean {
    return this.#stage === 'serving' || this.#stage === 'waking' || this.#stage === 'draining'
  }

  note(step: Step): void {
    this.#stage = transitions[this.#stage][step] ?? this.#stage
  }

  requireServing(): void {
    if (this.#stage === 'serving') return
    throw unavailable([this.rank], refusals[this.#stage])
  }
}
