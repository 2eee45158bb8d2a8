// Where `up` finds every rank, and which of them are this server's.
import { isIPv6 } from 'node:net'
import type { Command } from 'commander'
import { peerUrlsOf } from '../base/cluster/rank-table/peer-urls.js'
import type { RankTable } from '../base/cluster/rank-table/rank-table.js'
import { quote } from '../contract/errors.js'
import { isGiven, type RankFlags, rankTableOf } from './settings.js'

export interface UpFlags extends RankFlags {
  ranks: number
  port: number
  host?: string
  peers?: URL[]
}

export interface Placement {
  /** By rank. */
  urls: URL[]
  serverId: string
  own: { rank: number; listenHost: string }[]
}

export const LAST_PORT = 65_535
const SERVER_IDS_SHOWN = 8

/** As a URL spells it. */
function hostOf(command: Command, { host }: UpFlags): string | undefined {
  if (host === undefined) return undefined
  const url = URL.parse(`http://${isIPv6(host) ? `[${host}]` : host}:1`)
  return url?.hostname ?? command.error(`error: --host ${quote(host)} is not a host name or address`)
}

function serverIdIn({ ranks }: RankTable, command: Command, { serverId }: UpFlags): string {
  const ids = [...new Set(ranks.map((rank) => rank.serverId))]
  if (ids.includes(serverId)) return serverId
  if (ids.length === 1 && !isGiven(command, 'serverId')) return ids[0]!
  const shown = ids.slice(0, SERVER_IDS_SHOWN).map(quote).join(', ')
  command.error(
    `error: the rank table has no server ${quote(serverId)}; pass one of its ids as --server-id: ` +
      `${shown}${ids.length > SERVER_IDS_SHOWN ? ', ...' : ''}`,
  )
}

export function placeRanks(command: Command, flags: UpFlags): Placement {
  const table = rankTableOf(command, flags)
  if (!table && flags.peers)
    command.error("error: --peers needs --rank-table, to tell which are this server's")
  const serverId = table ? serverIdIn(table, command, flags) : flags.serverId
  const ranks = table?.ranks ?? Array.from({ length: flags.ranks }, (_, rank) => ({ rank, serverId }))
  const own = ranks.filter((rank) => rank.serverId === serverId)
  if (isGiven(command, 'ranks') && flags.ranks !== own.length) {
    command.error(`error: --ranks is ${flags.ranks}, but the rank table gives this server ${own.length}`)
  }

  const host = hostOf(command, flags)
  const reachedAt = host === undefined || ['0.0.0.0', '[::]'].includes(host) ? '127.0.0.1' : host
  const scheme = flags.tlsCert === undefined ? 'http' : 'https'
  const urls =
    flags.peers ??
    peerUrlsOf(ranks, { scheme, firstPort: flags.port, soleHost: reachedAt }).map(
      (url) =>
        URL.parse(url) ??
        command.error(`error: ${url} is no URL; the ranks must fit from --port to ${LAST_PORT}`),
    )
  return { urls, serverId, own: own.map(({ rank }) => ({ rank, listenHost: host ?? urls[rank]!.hostname })) }
}
