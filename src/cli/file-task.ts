// What the commands that move files share: a progress bar, notices and a clean end on a signal.
import { Presets, SingleBar } from 'cli-progress'
import { HcomdError } from '../contract/errors.js'
import { catchStopSignal } from './exit.js'
import { printable } from './printing.js'

const BAR_STEPS = 1000
/** In a log, where a line cannot be redrawn. */
const LOGGED_BAR_INTERVAL_MS = 10_000

export interface FileTask {
  notify: (notice: string) => void
  onProgress: (progress: number, rows: number) => void
  /** From this call on, a first signal aborts the result instead of ending the process, so the task can clean up. */
  catchSignals: () => AbortSignal
  /** From this call on something may have changed, so a failure is reported as it is, even after a signal. */
  onLastStep: () => void
}

export function progressBar(format: string): SingleBar {
  return new SingleBar(
    { format, barsize: 30, linewrap: true, noTTYOutput: true, notTTYSchedule: LOGGED_BAR_INTERVAL_MS },
    Presets.shades_classic,
  )
}

export async function runFileTask<T>(verb: string, task: (task: FileTask) => Promise<T>): Promise<T> {
  const bar = progressBar(`${verb} {bar} {percentage}% | {rows} rows | {duration_formatted}`)
  let started = false
  let inLastStep = false
  /** A file may be read twice, and the parts of a folder say the same. */
  const told = new Set<string>()
  const interrupted = new AbortController()
  let releaseSignals: (() => void) | undefined
  try {
    return await task({
      notify(notice) {
        if (!told.has(notice))
          console.error(`${started && process.stderr.isTTY ? '\r\x1b[K' : ''}Note: ${printable(notice)}.`)
        told.add(notice)
      },
      onProgress(progress, rows) {
        if (!started) bar.start(BAR_STEPS, 0, { rows: 0 })
        bar.update(progress * BAR_STEPS, { rows })
        started = true
      },
      onLastStep: () => (inLastStep = true),
      catchSignals() {
        releaseSignals ??= catchStopSignal((name) =>
          interrupted.abort(new HcomdError('CANCELLED', `stopped by ${name}; nothing was changed`)),
        )
        return interrupted.signal
      },
    })
  } catch (error) {
    throw interrupted.signal.aborted && !inLastStep ? interrupted.signal.reason : error
  } finally {
    releaseSignals?.()
    bar.stop()
  }
}
