// A Python program that stays, and answers each line of JSON with another.
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import type { Bench } from './harness.js'

export const PYTHON = process.env.BENCH_PYTHON ?? 'python3'

export interface PythonProgram {
  pid: number
  call<T = void>(...command: unknown[]): Promise<T>
  stop(): Promise<void>
}

/** `script` is a path under bench/. */
export function startPython(
  bench: Bench,
  script: string,
  args: (string | number)[],
  python = PYTHON,
): PythonProgram {
  const path = fileURLToPath(new URL(`../../bench/${script}`, import.meta.url))
  const child = bench.spawn(python, [path, ...args], { stdio: ['pipe', 'pipe', 'inherit'] })
  const replies = createInterface(child.stdout!)[Symbol.asyncIterator]()
  return {
    pid: child.pid!,
    async call<T>(...command: unknown[]) {
      child.stdin!.write(`${JSON.stringify(command)}\n`)
      const reply = await replies.next()
      if (reply.done) throw new Error(`${script} has ended`)
      return JSON.parse(reply.value) as T
    },
    stop: () => bench.stop(child),
  }
}
