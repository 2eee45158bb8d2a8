// Lookup rate and latency, from the differences between successive readings of /metrics.
import { byId, element, quiet } from './dom.js'
import { formatCount, formatMs } from './units.js'

const WINDOW_MS = 60_000
const SVG = 'http://www.w3.org/2000/svg'

interface Reading {
  atMs: number
  rows: number
  /** Cumulative; the last counts every lookup. */
  buckets: { upToMs: number; count: number }[]
}

/** The latencies are NaN for a time without lookups. */
interface Point {
  atMs: number
  rate: number
  rowRate: number
  medianMs: number
  p99Ms: number
}

let previous: Reading | undefined
let points: Point[] = []

function parseReading(metrics: string): Reading {
  const buckets = metrics.matchAll(/^hcomd_lookup_duration_seconds_bucket\{le="(.+?)".* (\S+)$/gm)
  return {
    atMs: performance.now(),
    rows: Number(/^hcomd_lookup_rows_total\S* (\S+)$/m.exec(metrics)?.[1]),
    buckets: Array.from(buckets, ([, upTo, count]) => ({
      upToMs: 1000 * Number(upTo),
      count: Number(count),
    })),
  }
}

/** Interpolates within a bucket, as Prometheus does. */
function quantileMs(buckets: Reading['buckets'], quantile: number): number {
  const wanted = quantile * buckets.at(-1)!.count
  const index = buckets.findIndex(({ count }) => count >= wanted)
  const [below = { upToMs: 0, count: 0 }, within] = [buckets[index - 1], buckets[index]!]
  if (index === buckets.length - 1) return below.upToMs
  return (
    below.upToMs + ((within.upToMs - below.upToMs) * (wanted - below.count)) / (within.count - below.count)
  )
}

/** Undefined when the counters fell, as they do when the rank restarts. */
function between(before: Reading, now: Reading): Point | undefined {
  const buckets = now.buckets.map(({ upToMs, count }, index) => ({
    upToMs,
    count: count - before.buckets[index]!.count,
  }))
  if (buckets.some(({ count }) => count < 0)) return undefined
  const seconds = (now.atMs - before.atMs) / 1000
  return {
    atMs: now.atMs,
    rate: buckets.at(-1)!.count / seconds,
    rowRate: (now.rows - before.rows) / seconds,
    medianMs: quantileMs(buckets, 0.5),
    p99Ms: quantileMs(buckets, 0.99),
  }
}

function drawChart(id: string, series: (keyof Point)[], format: (value: number) => string): void {
  const highest = Math.max(0, ...points.flatMap((point) => series.map((name) => point[name] || 0))) || 1
  const step = 10 ** Math.floor(Math.log10(highest))
  const top = Math.ceil(highest / step) * step
  const plot = document.createElementNS(SVG, 'svg')
  plot.setAttribute('viewBox', `${-WINDOW_MS} -100 ${WINDOW_MS} 100`)
  plot.setAttribute('preserveAspectRatio', 'none')
  series.forEach((name, index) => {
    const moves = points.map((point, at) => {
      if (Number.isNaN(point[name])) return ''
      const place = `${point.atMs - performance.now()} ${(-100 * point[name]) / top}`
      return Number.isFinite(points[at - 1]?.[name]) ? `L${place}` : `M${place}h0`
    })
    const line = plot.appendChild(document.createElementNS(SVG, 'path'))
    line.setAttribute('class', `series-${index}`)
    line.setAttribute('d', moves.join(''))
  })
  byId(id).replaceChildren(
    element('div', { class: 'scale' }, quiet(format(top)), quiet('0')),
    plot,
    element('div', { class: 'row' }, quiet('a minute ago'), quiet('now')),
  )
}

function showLatest({ rate, rowRate, medianMs, p99Ms }: Point): void {
  byId('rate-now').textContent = `${formatCount(rate)}/s · ${formatCount(rowRate)} rows/s`
  const median = element('span', { class: 'series-0' }, `median ${formatMs(medianMs)}`)
  const p99 = element('span', { class: 'series-1' }, `p99 ${formatMs(p99Ms)}`)
  byId('latency-now').replaceChildren(...(rate > 0 ? [median, ' · ', p99] : [quiet('no lookups now')]))
}

export function showTraffic(metrics: string): void {
  const now = parseReading(metrics)
  const point = previous && between(previous, now)
  previous = now
  points = points.filter(({ atMs }) => atMs > now.atMs - WINDOW_MS)
  if (point) {
    points.push(point)
    showLatest(point)
  }
  drawChart('rate', ['rate'], (rate) => `${formatCount(rate)}/s`)
  drawChart('latency', ['medianMs', 'p99Ms'], formatMs)
}
