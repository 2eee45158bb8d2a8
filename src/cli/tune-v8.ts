// Where V8's defaults do not suit hcomd.
import { executionAsyncResource } from 'node:async_hooks'
import { setFlagsFromString } from 'node:v8'

const keptAlive: object[] = []

/**
 * undici parses replies in WebAssembly, which V8 would optimize after a few of them: half the CPU of a short command.
 * Code that runs for long is still optimized.
 */
export function optimizeWasmLate(): void {
  setFlagsFromString('--wasm-tiering-budget=200000000')
}

/** The defaults suit a process whose data is on its heap, and a rank's is in buffers. Before the server is loaded. */
export function tuneV8(): void {
  // Passing buffers count against a heap of 20 MB. Under writes V8 would collect all of it ten times a second,
  // which takes more CPU than the writes do. With this much room the buffers die young.
  setFlagsFromString('--heap-growing-percent=400')
  // Young objects are so few that waking threads to share them costs more than it saves.
  setFlagsFromString('--no-parallel-scavenge')
  // If a full collection finds no pending tick, V8 forgets their shape and `nextTick` stays on a slow path
  // for good: 6% of a small lookup.
  process.nextTick(() => keptAlive.push(executionAsyncResource()))
}
