// Python workers on the ranks' machine; workers/worker.py has their commands.
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import type { Bench } from './harness.js'
import { PYTHON } from './jobs.js'

const WORKER = fileURLToPath(new URL('../../bench/workers/worker.py', import.meta.url))

export interface Worker {
  pid: number
  call<T = void>(...command: unknown[]): Promise<T>
}

/** One for each rank. */
export function startWorkers(bench: Bench, urls: string[]): Worker[] {
  return urls.map((url, rank) => {
    const child = bench.spawn(PYTHON, [WORKER, url, rank], { stdio: ['pipe', 'pipe', 'inherit'] })
    const replies = createInterface(child.stdout!)[Symbol.asyncIterator]()
    return {
      pid: child.pid!,
      async call<T>(...command: unknown[]) {
        child.stdin!.write(`${JSON.stringify(command)}\n`)
        const reply = await replies.next()
        if (reply.done) throw new Error(`the worker of rank ${rank} has ended`)
        return JSON.parse(reply.value) as T
      },
    }
  })
}
