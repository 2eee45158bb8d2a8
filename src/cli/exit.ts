// How a command ends: on a signal, or with all that it has printed.
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

/** One Ctrl-C reaches a process twice when npm passes it on. */
export const REPEATED_SIGNAL_MS = 500

/** A first signal calls `stop`, and a later one ends the process. Gives the function that undoes this. */
export function catchStopSignal(stop: (signal: string) => void): () => void {
  let timer: NodeJS.Timeout | undefined
  const release = (): void => STOP_SIGNALS.forEach((name) => process.off(name, onSignal))
  function onSignal(name: string): void {
    if (timer) return
    timer = setTimeout(release, REPEATED_SIGNAL_MS).unref()
    stop(name)
  }
  for (const name of STOP_SIGNALS) process.on(name, onSignal)
  return release
}

/** `process.exit` alone drops what a pipe has not taken yet. */
export function exitOncePrinted(code: number): Promise<never> {
  return new Promise(() => process.stdout.write('', () => process.exit(code)))
}
