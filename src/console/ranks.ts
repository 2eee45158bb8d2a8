import type { ClusterInfo } from '../client/types.js'
import { bar, byId, element, quiet, redraw, stateBadge } from './dom.js'
import { formatBytes } from './units.js'

function rankCard({ rank, url, serverId, link, state, reason, memory }: ClusterInfo['ranks'][number]): Node {
  const place = [serverId, link === 'self' ? 'this rank' : link && `${link} link`].filter(Boolean).join(' · ')
  return element(
    'div',
    {},
    element('div', { class: 'row' }, element('a', { href: url }, `Rank ${rank}`), stateBadge(state)),
    quiet(place || url),
    memory && bar('memory', memory.usedBytes / memory.limitBytes),
    quiet(memory ? `${formatBytes(memory.usedBytes)} of ${formatBytes(memory.limitBytes)}` : (reason ?? '')),
  )
}

export function showRanks({ rank, worldSize, engine, ranks }: ClusterInfo): void {
  const up = ranks.filter(({ state }) => state === 'up').length
  byId('summary').textContent = `rank ${rank} · ${up} of ${worldSize} ranks up · ${engine} engine`
  redraw(byId('ranks'), ranks.map(rankCard))
}
