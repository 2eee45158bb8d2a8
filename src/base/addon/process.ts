import { addon } from './load.js'

interface Functions {
  dieWithParent(): void
  exitBroken(reason: string): never
  tryLock(fd: number): boolean
  exitOnFault<T>(message: string, run: () => T): T
}

export function dieWithParent(): void {
  addon<Functions>().dieWithParent()
}

export function exitBroken(reason: string): never {
  return addon<Functions>().exitBroken(reason)
}

/** An exclusive flock, held until the descriptor closes or the process ends. */
export function tryLock(fd: number): boolean {
  return addon<Functions>().tryLock(fd)
}

/** If native code crashes inside `run`, the process prints `message` and exits with 1. Not to be nested. */
export function exitOnFault<T>(message: string, run: () => T): T {
  return addon<Functions>().exitOnFault(message, run)
}
