import type { WeightsSummary } from '../client/types.js'
import { byId, element, quiet, rankBar, redraw } from './dom.js'
import { formatBytes } from './units.js'

function weightsRow({ name, keep, durable, version, bytes, ranks }: WeightsSummary): Node {
  const bars = ranks.map(({ rank, version: held }) =>
    rankBar(
      rank,
      held === null ? 'none' : `v${held}`,
      held === null ? 0 : 1,
      held === version ? undefined : 'starting',
    ),
  )
  return element(
    'tr',
    {},
    element(
      'td',
      {},
      element('div', {}, name),
      quiet(`keeps ${keep}, ${durable ? 'durable' : 'in memory only'}`),
    ),
    element('td', { class: 'number' }, String(version ?? '–')),
    element('td', { class: 'number' }, bytes === undefined ? '–' : formatBytes(bytes)),
    element('td', {}, element('div', { class: 'per-rank' }, ...bars)),
  )
}

export function showWeights(weights: WeightsSummary[]): void {
  redraw(byId('weights'), weights.map(weightsRow))
}
