// Runs a case turn about with its peer, so that both meet the same noise, and reports their ratio.
import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

/** One round's figure. It throws on a wrong answer. */
export type Measure = () => Promise<number>

export interface Case {
  name: string
  /** A unit ending in "/s" is a rate, and higher is better. Any other is a cost. */
  unit: string
  ours: Measure
  peerName: string
  peer: Measure
  /** For ours divided by the peer's: at least this for a rate, at most this for a cost. */
  bar?: number
  rounds?: number
}

interface Spread {
  median: number
  least: number
  most: number
}

export interface Result {
  name: string
  unit: string
  ours: Spread
  peerName?: string
  peer?: Spread
  ratio?: number
  bar?: number
  met?: boolean
}

export type Suite = (bench: Bench) => Promise<void>

export const ROUND_SECONDS = 2

/** One after another, for a round. */
export async function msPerCall(call: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now()
  let calls = 0
  for (; performance.now() - startMs < ROUND_SECONDS * 1000; calls++) await call()
  return (performance.now() - startMs) / calls
}

export function quantile(values: readonly number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b)
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * share))]!
}

function spreadOf(values: number[]): Spread {
  return { median: quantile(values, 0.5), least: Math.min(...values), most: Math.max(...values) }
}

const digits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 })

function lineOf({ name, unit, ours, peerName, peer, ratio, bar, met }: Result): string {
  const show = ({ median, least, most }: Spread) =>
    `${digits.format(median)} ${unit}${least < most ? ` (${digits.format(least)} to ${digits.format(most)})` : ''}`
  const against = peer ? `; ${peerName} ${show(peer)}; ratio ${digits.format(ratio!)}` : ''
  return `${name}: ${show(ours)}${against}${bar === undefined ? '' : `; bar ${bar} ${met ? 'met' : 'MISSED'}`}`
}

export class Bench {
  readonly results: Result[] = []
  readonly #children = new Set<ChildProcess>()
  readonly #folders: string[] = []

  constructor(
    readonly rounds: number,
    /** Only the cases whose name holds this. */
    private readonly only = '',
  ) {
    process.on('exit', () => this.#children.forEach((child) => child.kill('SIGKILL')))
  }

  wants(name: string): boolean {
    return name.includes(this.only)
  }

  async compare({ name, unit, ours, peerName, peer, bar, rounds = this.rounds }: Case): Promise<void> {
    if (!this.wants(name)) return
    const figures: [number[], number[]] = [[], []]
    for (let round = 0; round < rounds; round++) {
      figures[0].push(await ours())
      figures[1].push(await peer())
    }
    this.reportBeside({ name, unit, peerName, bar }, ...figures)
  }

  reportBeside(
    labels: Pick<Case, 'name' | 'unit' | 'peerName' | 'bar'>,
    mine: number[],
    theirs: number[],
  ): void {
    const [ours, peer] = [spreadOf(mine), spreadOf(theirs)]
    this.#record({ ...labels, ours, peer, ratio: ours.median / peer.median })
  }

  /** A figure that has no peer. Here `bar` is for the figure itself. */
  report(name: string, unit: string, values: number[], bar?: number): void {
    this.#record({ name, unit, ours: spreadOf(values), bar })
  }

  /** Under TMPDIR, so that is the disk that is measured. Removed by `cleanUp`. */
  tempDir(): string {
    this.#folders.push(mkdtempSync(join(tmpdir(), 'hcomd-bench-')))
    return this.#folders.at(-1)!
  }

  /** Ended by `cleanUp`, if it still runs. */
  spawn(command: string, args: readonly (string | number)[], options: SpawnOptions = {}): ChildProcess {
    const child = spawn(command, args.map(String), { stdio: ['ignore', 'pipe', 'inherit'], ...options })
    this.#children.add(child)
    child.on('close', () => this.#children.delete(child))
    child.on('error', ({ message }) => console.error(`${message}; docs/performance.md lists what to install`))
    return child
  }

  /** Gives its stdout, and throws unless it succeeds. */
  async run(command: string, args: readonly (string | number)[], options?: SpawnOptions): Promise<string> {
    const child = this.spawn(command, args, options)
    let output = ''
    child.stdout!.on('data', (chunk: Buffer) => (output += chunk.toString()))
    const [code] = (await once(child, 'close')) as [number | null]
    if (code !== 0) throw new Error(`${command} failed:\n${output}`)
    return output
  }

  async stop(child: ChildProcess, signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    if (!this.#children.has(child)) return
    child.kill(signal)
    await once(child, 'close')
  }

  async cleanUp(): Promise<void> {
    await Promise.all([...this.#children].map((child) => this.stop(child)))
    for (const folder of this.#folders.splice(0)) rmSync(folder, { recursive: true, force: true })
  }

  #record(result: Result): void {
    const { bar, unit, ratio = result.ours.median } = result
    if (bar !== undefined) result.met = unit.endsWith('/s') ? ratio >= bar : ratio <= bar
    this.results.push(result)
    console.log(lineOf(result))
  }
}
