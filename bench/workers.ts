import type { Bench } from './harness.js'
import { type PythonProgram, startPython } from './python.js'

/** One for each rank, on its machine. workers/worker.py has their commands. */
export function startWorkers(bench: Bench, urls: string[]): PythonProgram[] {
  return urls.map((url, rank) => startPython(bench, 'workers/worker.py', [url, rank]))
}
