import { Command } from 'commander'
import type { EngineList } from '../../../schemas/engines.js'
import { Client } from '../../client/index.js'
import { HcomdError } from '../../contract/errors.js'
import { type ClientFlags, withClientOptions } from '../options.js'
import { isGiven } from '../settings.js'
import { checkCollectives } from './collective-checks.js'
import { checkDevices } from './device-checks.js'
import { describeMachine } from './machine.js'
import { Report } from './report.js'

async function doctor({ url, token }: ClientFlags, command: Command): Promise<void> {
  const report = new Report()
  describeMachine(report)

  const options = { token, retries: 0 }
  const client = new Client(url, options)
  report.heading('Cluster')
  const cluster = await client.cluster().catch((error: unknown) => {
    const absent = error instanceof HcomdError && error.code === 'RANK_UNAVAILABLE'
    if (!absent || isGiven(command, 'url')) throw error
  })
  if (!cluster)
    return report.fact('self-test', `skipped, as no rank answers at ${url}; start one, or pass --url`)

  const { engine, worldSize, ranks } = cluster
  const servers = new Set(ranks.map(({ serverId }) => serverId)).size
  report.fact('shape', `engine ${engine}, ranks: ${worldSize}, servers: ${servers}`)
  const allUp = await report.check('every rank is up', () => {
    const absent = ranks.filter(({ state }) => state !== 'up')
    if (absent.length > 0)
      throw new Error(absent.map(({ rank, state }) => `rank ${rank} is ${state}`).join(', '))
  })
  if (allUp) {
    const engines = await client.request<EngineList>('GET', '/v1/engines')
    await checkCollectives(
      report,
      client,
      worldSize,
      engines.items.find((each) => each.default)!,
    )
    const clients = ranks.map((peer) => (peer.rank === cluster.rank ? client : new Client(peer.url, options)))
    if (engine === 'hccl') await checkDevices(report, client, clients)
  }
  if (!report.sumUp()) process.exitCode = 1
}

export function doctorCommand(): Command {
  const command = new Command('doctor')
    .description("report this machine's CANN and UCX, and test a running cluster; exits 1 if a check fails")
    .addHelpText('after', '\nExample:\n  hcomd doctor --url http://127.0.0.1:7700 > report.txt')
    .action(doctor)
  return withClientOptions(command)
}
