import type { TableInfo } from '../client/types.js'
import { byId, element, quiet, rankBar, redraw } from './dom.js'
import { formatBytes, formatCount } from './units.js'

function tableRow({ name, dim, dtype, keyType, rowCount, bytes, shards }: TableInfo): Node {
  const most = Math.max(...shards.map((shard) => shard.rowCount ?? 0))
  const bars = shards.map(({ rank, state, rowCount = 0 }) =>
    state === 'up'
      ? rankBar(rank, formatCount(rowCount), rowCount / most)
      : rankBar(rank, state === 'lost' ? 'lost' : 'down', 1, state),
  )
  return element(
    'tr',
    {},
    element('td', {}, element('div', {}, name), quiet(`${dim} × ${dtype}, ${keyType} keys`)),
    element('td', { class: 'number' }, rowCount?.toLocaleString('en') ?? '–'),
    element('td', { class: 'number' }, bytes === undefined ? '–' : formatBytes(bytes)),
    element('td', {}, element('div', { class: 'per-rank' }, ...bars)),
  )
}

export function showTables(tables: TableInfo[]): void {
  redraw(byId('tables'), tables.map(tableRow))
}
