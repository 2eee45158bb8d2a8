import { HcomdError } from '../../contract/errors.js'

/** What a rank or CANN says stays text on a terminal. */
function print(line: string): void {
  console.log(line.replace(/[^\P{Cc}\n]/gu, '?').replaceAll('\n', '\n          '))
}

/** Plain lines, printed as they come, so that a report which is cut short still says how far it got. */
export class Report {
  #passed = 0
  #failed = 0

  heading(title: string): void {
    print(title)
  }

  fact(name: string, value: string): void {
    print(`  ${name}: ${value}`)
  }

  /** `test` throws to fail, and may give a note. */
  async check(name: string, test: () => Promise<string | void> | void): Promise<boolean> {
    try {
      const note = await test()
      print(`  ok      ${name}${note ? ` (${note})` : ''}`)
      this.#passed++
      return true
    } catch (error) {
      print(
        `  FAILED  ${name}: ${error instanceof HcomdError ? `${error.code}: ` : ''}${(error as Error).message}`,
      )
      this.#failed++
      return false
    }
  }

  /** Whether all passed. */
  sumUp(): boolean {
    print(`${this.#passed} checks passed, ${this.#failed} failed`)
    return this.#failed === 0
  }
}

export function requireSame(where: string, got: ArrayLike<number>, expected: ArrayLike<number>): void {
  if (got.length !== expected.length)
    throw new Error(`${where} has ${got.length} elements, not ${expected.length}`)
  for (let at = 0; at < got.length; at++) {
    if (got[at] !== expected[at])
      throw new Error(`element ${at} of ${where} is ${got[at]}, not ${expected[at]}`)
  }
}
