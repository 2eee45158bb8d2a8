import { Command } from 'commander'
import type { EngineList } from '../../../schemas/engines.js'
import { Client } from '../../client/index.js'
import { HcomdError } from '../../contract/errors.js'
import { clientOptionsOf } from '../client.js'
import { type ClientFlags, option, withClientOptions } from '../options.js'
import { isGiven } from '../settings.js'
import { checkCollectives } from './collective-checks.js'
import { checkDevices } from './device-checks.js'
import { checkAgainstHost } from './engine-checks.js'
import { describeMachine, visibleDevices } from './machine.js'
import { Report, Skipped } from './report.js'
import { type Neighbour, provokeFault, shareMemory } from './worker-checks.js'

interface Flags extends ClientFlags {
  report?: string
  skipFault?: boolean
}

async function checkFault(report: Report, { skipFault }: Flags, neighbour?: Neighbour): Promise<void> {
  await report.check('a device fault is reported', () => {
    if (skipFault) throw new Skipped('--skip-fault')
    return provokeFault(neighbour)
  })
}

async function doctor(flags: Flags, command: Command): Promise<void> {
  const { url, token } = flags
  const report = new Report(flags.report)
  report.hide(token)
  describeMachine(report)

  const options = { ...clientOptionsOf(flags), retries: 0 }
  const client = new Client(url, options)
  report.heading('Cluster')
  const cluster = await client.cluster().catch((error: unknown) => {
    const absent = error instanceof HcomdError && error.code === 'RANK_UNAVAILABLE'
    if (!absent || isGiven(command, 'url')) throw error
  })
  if (!cluster) {
    report.fact('self-test', `skipped, as no rank answers at ${url}; start one, or pass --url`)
    if (visibleDevices().length === 0) return
    report.heading('A second process')
    await checkFault(report, flags)
    if (!report.sumUp()) process.exitCode = 1
    return
  }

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
    const capabilities = engines.items.find((each) => each.default)!
    await checkCollectives(report, client, worldSize, capabilities)
    const clients = ranks.map((peer) => (peer.rank === cluster.rank ? client : new Client(peer.url, options)))
    if (engine === 'hccl') {
      await checkAgainstHost(report, client, worldSize, capabilities)
      await checkDevices(report, client, clients)
      report.heading('A second process')
      const neighbour = { url: url.split(',')[0]!, rank: cluster.rank, clients }
      await report.check("a rank works on a worker's device memory", () => shareMemory(report, neighbour))
      await checkFault(report, flags, neighbour)
    }
  }
  if (!report.sumUp()) process.exitCode = 1
}

export function doctorCommand(): Command {
  const command = new Command('doctor')
    .description("report this machine's CANN and UCX, and test a running cluster; exits 1 if a check fails")
    .addOption(option('--report <file>', 'also write the report there. It holds no token or key'))
    .addOption(option('--skip-fault', 'provoke no fault on an NPU, which may disturb others who use it'))
    .addHelpText('after', '\nExample:\n  hcomd doctor --url http://127.0.0.1:7700 --report report.txt')
    .action(doctor)
  return withClientOptions(command)
}
