import { isIP, isIPv6 } from 'node:net'
import { quote, StartError } from '../../../contract/errors.js'
import type { TableRank } from './rank-table.js'

type Placed = Pick<TableRank, 'serverId' | 'hostAddress'>

export interface UrlOptions {
  scheme: 'http' | 'https'
  firstPort: number
  /** Where the ranks are if they all share one server, and that has no address. */
  soleHost: string
}

function hostNamedBy(serverId: string): string {
  if (isIP(serverId)) return serverId
  throw new StartError(
    `the rank table gives no host address for server ${quote(serverId)}; ` +
      "add its host_ip, or list every rank's URL in --peers",
  )
}

/** The ranks at one address take `firstPort`, `firstPort + 1`, and so on. */
export function peerUrlsOf(ranks: readonly Placed[], { scheme, firstPort, soleHost }: UrlOptions): string[] {
  const oneServer = ranks.every(({ serverId }) => serverId === ranks[0]!.serverId)
  const nextPorts = new Map<string, number>()
  return ranks.map(({ serverId, hostAddress }) => {
    const host = hostAddress ?? (oneServer ? soleHost : hostNamedBy(serverId))
    const port = nextPorts.get(host) ?? firstPort
    nextPorts.set(host, port + 1)
    return `${scheme}://${isIPv6(host) ? `[${host}]` : host}:${port}`
  })
}
