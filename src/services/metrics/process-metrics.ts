// prom-client's metrics of the process, with a true event-loop lag and only names that Prometheus' linter takes.
import { createHistogram } from 'node:perf_hooks'
import { Gauge, type Registry, collectDefaultMetrics } from 'prom-client'

/** The monitor wakes the process on a timer, so it ticks slowly enough for an idle rank to sleep. */
const TICK_MS = 500
const PERCENTILES = [50, 90, 99]

export function measureProcess(registry: Registry): void {
  // Its own monitor counts its interval as lag, and cannot be left out.
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 3_600_000 })
  for (const { name } of registry.getMetricsAsArray())
    if (/^nodejs_(eventloop_lag_\w+_seconds|active_\w+_total)$/.test(name)) registry.removeSingleMetric(name)

  const delays = createHistogram()
  let dueAt = performance.now() + TICK_MS
  setInterval(() => {
    delays.record(Math.max(1, Math.round(1000 * (performance.now() - dueAt))))
    dueAt = performance.now() + TICK_MS
  }, TICK_MS).unref()
  const readings: [name: string, () => number][] = [
    ['min', () => delays.min],
    ['mean', () => delays.mean],
    ...PERCENTILES.map((share): [string, () => number] => [`p${share}`, () => delays.percentile(share)]),
    ['max', () => delays.max],
  ]
  for (const [name, read] of readings) {
    new Gauge({
      name: `nodejs_eventloop_lag_${name}_seconds`,
      help: `How late a timer was since the last scrape: the ${name}`,
      registers: [registry],
      collect() {
        this.set(delays.count > 0 ? read() / 1e6 : 0)
        if (name === 'max') delays.reset()
      },
    })
  }
}
