import type { ClusterInfo } from '../client/types.js'
import { bar, byId, element, quiet, redraw, stateBadge } from './dom.js'
import { formatBytes } from './units.js'

function rankCard({
  rank,
  url,
  serverId,
  link,
  state,
  reason,
  memory,
  silentMs,
  transport,
}: ClusterInfo['ranks'][number]): Node {
  const place = [serverId, link === 'self' ? 'this rank' : link && `${link} link`, transport]
    .filter(Boolean)
    .join(' · ')
  return element(
    'div',
    {},
    element(
      'div',
      { class: 'row' },
      element('a', { href: url }, `Rank ${rank}`),
      stateBadge(silentMs === undefined ? state : 'silent'),
    ),
    quiet(place || url),
    memory && bar('memory', memory.usedBytes / memory.limitBytes),
    quiet(memory ? `${formatBytes(memory.usedBytes)} of ${formatBytes(memory.limitBytes)}` : (reason ?? '')),
  )
}

export function showRanksUnknown(): void {
  byId('summary').textContent = 'not connected'
  for (const badge of byId('ranks').querySelectorAll('.state')) badge.replaceWith(stateBadge('unknown'))
}

export function showRanks({ rank, worldSize, engine, etcd, ranks }: ClusterInfo): void {
  const up = ranks.filter(({ state, silentMs }) => state === 'up' && silentMs === undefined).length
  byId('summary').textContent =
    `rank ${rank} · ${up} of ${worldSize} ranks up · ${engine} engine${etcd ? ` · etcd ${etcd.state}` : ''}`
  redraw(byId('ranks'), ranks.map(rankCard))
}
