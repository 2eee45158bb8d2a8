import { appendFileSync, writeFileSync } from 'node:fs'
import { HcomdError, StartError } from '../../contract/errors.js'

/** Thrown by a check that cannot be made here. */
export class Skipped extends Error {}

/** Plain lines, printed as they come, so that a report which is cut short still says how far it got. */
export class Report {
  readonly #secrets = new Set<string>()
  #passed = 0
  #failed = 0
  #skipped = 0

  /** The lines also go to `file`. */
  constructor(private readonly file?: string) {
    try {
      if (file !== undefined) writeFileSync(file, '')
    } catch (error) {
      throw new StartError(`the report cannot be written: ${(error as Error).message}`)
    }
  }

  /** Keeps it out of all later lines, whoever quotes it. */
  hide(secret: string | undefined): void {
    if (secret) this.#secrets.add(secret)
  }

  heading(title: string): void {
    this.#print(title)
  }

  fact(name: string, value: string): void {
    this.#print(`  ${name}: ${value}`)
  }

  /** `test` throws to fail, and may give a note. */
  async check(name: string, test: () => Promise<string | void> | void): Promise<boolean> {
    try {
      const note = await test()
      this.#print(`  ok      ${name}${note ? ` (${note})` : ''}`)
      this.#passed++
      return true
    } catch (error) {
      if (error instanceof Skipped) {
        this.#print(`  skipped ${name}: ${error.message}`)
        this.#skipped++
        return false
      }
      this.#print(
        `  FAILED  ${name}: ${error instanceof HcomdError ? `${error.code}: ` : ''}${(error as Error).message}`,
      )
      this.#failed++
      return false
    }
  }

  /** Whether all passed. */
  sumUp(): boolean {
    this.#print(
      `${this.#passed} checks passed, ${this.#failed} failed${this.#skipped > 0 ? `, ${this.#skipped} skipped` : ''}`,
    )
    return this.#failed === 0
  }

  /** What a rank or CANN says stays text on a terminal. */
  #print(text: string): void {
    const line = [...this.#secrets]
      .reduce((rest, secret) => rest.replaceAll(secret, '[hidden]'), text)
      .replace(/[^\P{Cc}\n]/gu, '?')
      .replaceAll('\n', '\n          ')
    console.log(line)
    if (this.file !== undefined) appendFileSync(this.file, `${line}\n`)
  }
}

/** Of a job that moved `bytes` for each member, by its time in the engine. */
export function bandwidthOf(bytes: number, { runMs }: { runMs?: number }): string {
  return runMs ? `${(bytes / runMs / 1e6).toPrecision(3)} GB/s` : 'too fast to time'
}

export function requireSame(where: string, got: ArrayLike<number>, expected: ArrayLike<number>): void {
  if (got.length !== expected.length)
    throw new Error(`${where} has ${got.length} elements, not ${expected.length}`)
  for (let at = 0; at < got.length; at++) {
    if (got[at] !== expected[at])
      throw new Error(`element ${at} of ${where} is ${got[at]}, not ${expected[at]}`)
  }
}
