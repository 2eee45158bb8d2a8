import { isIP, isIPv6 } from 'node:net'
import { quote, StartError } from '../../contract/errors.js'
import type { RankTable, TableRank } from './rank-table.js'

function hostOf({ hostAddress, serverId }: TableRank, alone: boolean): string {
  if (hostAddress) return hostAddress
  if (alone) return '127.0.0.1'
  if (isIP(serverId)) return serverId
  throw new StartError(
    `the rank table gives no host address for server ${quote(serverId)}; ` +
      "add its host_ip, or list every rank's URL in --peers",
  )
}

/** The ranks at one address take `firstPort`, `firstPort + 1`, and so on. */
export function peerUrlsOf({ ranks }: RankTable, scheme: 'http' | 'https', firstPort: number): string[] {
  const alone = ranks.every(({ serverId }) => serverId === ranks[0]!.serverId)
  const nextPorts = new Map<string, number>()
  return ranks.map((rank) => {
    const host = hostOf(rank, alone)
    const port = nextPorts.get(host) ?? firstPort
    nextPorts.set(host, port + 1)
    return `${scheme}://${isIPv6(host) ? `[${host}]` : host}:${port}`
  })
}
