// Hcom's steps, taken in a child process. Its registration may crash or hang, and then only the child is lost.
import { type ChildProcess, fork } from 'node:child_process'
import { once } from 'node:events'
import { withDeadline } from '../../base/addon/device.js'
import { HcomdError } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { HcomEnd } from './hcom-end.js'
import type { Offer } from './landing.js'

export interface RehearsalSetting {
  rank: number
  worldSize: number
  device: number
  rankTable: string
}

export type Cue = { step: 'open'; setting: RehearsalSetting } | { step: 'prove'; offers: [number, Offer][] }
export interface Response {
  offer?: Offer
  failure?: string
}

export class Rehearsal implements HcomEnd {
  readonly #child: ChildProcess
  readonly #ended: Promise<string>

  constructor(private readonly setting: RehearsalSetting) {
    this.#child = fork(new URL('./rehearsal-process.js', import.meta.url), {
      execArgv: [],
      stdio: ['ignore', 2, 2, 'ipc'],
    })
    this.#ended = new Promise((resolve) => {
      this.#child.on('error', ({ message }) => resolve(message))
      this.#child.on('exit', (code, signal) => resolve(signal ?? `exit code ${code}`))
    })
  }

  async open(): Promise<Offer> {
    return (await this.#ask({ step: 'open', setting: this.setting })).offer!
  }

  async prove(offers: [number, Offer][]): Promise<void> {
    await this.#ask({ step: 'prove', offers })
  }

  async close(): Promise<void> {
    this.#child.kill('SIGKILL')
    await this.#ended
  }

  async #ask(cue: Cue): Promise<Response> {
    this.#child.send(cue)
    const response = await withDeadline('the trial process', limits.deviceCallMs, () =>
      Promise.race([
        once(this.#child, 'message').then(([message]) => message as Response),
        this.#ended.then((how): Response => ({ failure: `the trial process ended with ${how}` })),
      ]),
    )
    if (response.failure === undefined) return response
    throw new HcomdError('ENGINE_ERROR', response.failure)
  }
}
