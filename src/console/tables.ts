import type { TableInfo } from '../client/types.js'
import { byId, element, quiet, rankBar, redraw } from './dom.js'
import { formatBytes, formatCount, formatMs } from './units.js'

/** Only what is amiss. */
function copyNotes({ copies }: TableInfo['shards'][number], shard: number): Node[] {
  return copies
    .filter(({ inSync }) => !inSync)
    .map(({ rank, rowCount, lag }) => {
      const state =
        rowCount === undefined
          ? 'is missing'
          : `is catching up (${formatCount(rowCount)} rows, lag ${lag ?? 'unknown'})`
      return element(
        'div',
        { class: 'note', 'data-state': 'starting' },
        `Shard ${shard}: its copy on rank ${rank} ${state}`,
      )
    })
}

function traitsOf({ dim, dtype, keyType, replicas, optimizer, ttlMs, maxRows }: TableInfo): string {
  const traits = [
    `${dim} × ${dtype}, ${keyType} keys`,
    replicas > 1 && `${replicas} copies`,
    optimizer && `${optimizer.type} at ${optimizer.lr}`,
    ttlMs && `rows last ${formatMs(ttlMs)}`,
    maxRows && `at most ${formatCount(maxRows)} rows`,
  ]
  return traits.filter(Boolean).join(' · ')
}

function tableRow(table: TableInfo): Node {
  const { name, rowCount, bytes, replicas, shards } = table
  const most = Math.max(...shards.map((shard) => shard.rowCount ?? 0))
  const bars = shards.map(({ rank, state, rowCount = 0 }) =>
    state === 'up'
      ? rankBar(rank, formatCount(rowCount), rowCount / most)
      : rankBar(rank, state === 'lost' ? 'lost' : 'down', 1, state),
  )
  return element(
    'tr',
    {},
    element('td', {}, element('div', {}, name), quiet(traitsOf(table))),
    element('td', { class: 'number' }, rowCount?.toLocaleString('en') ?? '–'),
    element('td', { class: 'number' }, bytes === undefined ? '–' : formatBytes(bytes)),
    element(
      'td',
      {},
      element('div', { class: 'per-rank' }, ...bars),
      ...(replicas > 1 ? shards.flatMap(copyNotes) : []),
    ),
  )
}

export function showTables(tables: TableInfo[]): void {
  redraw(byId('tables'), tables.map(tableRow))
}
