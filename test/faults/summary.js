// What a soak prints at its end.
import { readFileSync } from 'node:fs'
import { median, sum } from './numbers.js'

const TICKS_PER_SECOND = 100

/** Of this process, the children that have ended, and `pids`. */
export function cpuSecondsOf(pids) {
  const ticksOf = (pid) =>
    readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 15).map(Number)
  return sum(['self', ...pids].flatMap(ticksOf)) / TICKS_PER_SECOND
}

function spreadOf(values) {
  const times = values.filter((value) => value !== undefined)
  return times.length > 0 ? `${median(times)}, at most ${Math.max(...times)}` : '-'
}

function* timesOf(strikes) {
  for (const fault of new Set(strikes.map((each) => each.fault))) {
    const those = strikes.filter((each) => each.fault === fault)
    const [noticed, healed] = ['noticedMs', 'healedMs'].map((time) =>
      spreadOf(those.map((each) => each[time])),
    )
    yield `  ${those.length} ${fault}: noticed after ${noticed}; healed after ${healed}`
  }
  const restarts = strikes.flatMap(({ restart }) => restart ?? []).sort((a, b) => b.readyMs - a.readyMs)
  if (restarts.length === 0) return
  yield `  restarts: ready after ${spreadOf(restarts.map(({ readyMs }) => readyMs))}; the slowest: ${JSON.stringify(restarts[0])}`
}

export function summaryOf({
  seed,
  strikes,
  seconds,
  cpuSeconds,
  falseAlarms,
  checked,
  veteran,
  trends,
  findings,
}) {
  const each = (total) => (total / strikes.length).toFixed(2)
  const found = Object.entries(findings.byKind)
  return [
    `seed ${seed}: ${strikes.length} faults, each ${each(seconds)} s and ${each(cpuSeconds)} s of CPU. Medians in ms:`,
    ...timesOf(strikes),
    `healthy ranks that were called down: ${falseAlarms}`,
    `checked rounds: ${Object.entries(checked)
      .map(([name, count]) => `${count} ${name}`)
      .join(', ')}`,
    `rank ${veteran.rank}, by thirds of the run:${trends ? '' : ' too short to tell'}`,
    ...(trends ?? []).map(
      ({ name, thirds, isFlat }) => `  ${name}: ${thirds.join(', ')}: ${isFlat ? 'flat' : 'RISING'}`,
    ),
    `findings: ${found.length}`,
    ...found.map(([kind, { count, first }]) => `  ${count} x ${kind}, first ${first}`),
  ].join('\n')
}
