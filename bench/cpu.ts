// The processor time of other processes.
import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'

const IDLE_SECONDS = 10
const TICKS_PER_SECOND = 100

/** Of all their threads, in the kernel too. */
export function cpuSeconds(pids: readonly number[]): number {
  const ticks = pids.flatMap((pid) =>
    readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]!.split(' ').slice(11, 13),
  )
  return ticks.reduce((sum, each) => sum + Number(each), 0) / TICKS_PER_SECOND
}

export async function idlePercent(pids: number[]): Promise<number[]> {
  const before = pids.map((pid) => cpuSeconds([pid]))
  await sleep(IDLE_SECONDS * 1000)
  return pids.map((pid, at) => (100 * (cpuSeconds([pid]) - before[at]!)) / IDLE_SECONDS)
}
