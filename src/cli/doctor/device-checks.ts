// Device regions, and each rank's path to its peers' host memory. What it creates it drops again.
import { randomBytes, randomUUID } from 'node:crypto'
import type { DeviceInfo } from '../../../schemas/hccl.js'
import type { Client, CollectiveRequest, JobInfo, Region, Table } from '../../client/index.js'
import { limits } from '../../contract/limits.js'
import { skipIfUnsupported } from './collective-checks.js'
import { bandwidthOf, type Report, requireSame, Skipped } from './report.js'

/** More than one chunk. */
const DEVICE_BYTES = limits.deviceChunkBytes + 4096
const HOST_BYTES = 4 << 20
/** A device ends one before a cancel could arrive. */
const JOBS_TO_CANCEL = 32
/** In a larger cluster, a rank tries one peer on each of its paths. */
const ALL_PAIRS_WORLD_SIZE = 16
const DIM = 16
const ROWS_PER_RANK = 8

interface Fixtures {
  client: Client
  size: number
  device: Region
  host: Region
  table: Table
}

function sumOf({ device }: Fixtures): CollectiveRequest {
  return {
    op: 'allreduce',
    dtype: 'int32',
    count: DEVICE_BYTES / Int32Array.BYTES_PER_ELEMENT,
    input: { region: device.name },
  }
}

export function ramp(bytes: number, factor: number): Int32Array {
  const values = new Int32Array(bytes / Int32Array.BYTES_PER_ELEMENT)
  for (let at = 0; at < values.length; at++) values[at] = (at % 1009) * factor
  return values
}

async function allreduceOnDevice(fixtures: Fixtures): Promise<string> {
  const { client, size, device } = fixtures
  for (let rank = 0; rank < size; rank++) await device.write(rank, ramp(DEVICE_BYTES, rank + 1))
  const job = await client.collective(sumOf(fixtures)).catch(skipIfUnsupported)
  const expected = ramp(DEVICE_BYTES, (size * (size + 1)) / 2)
  for (let rank = 0; rank < size; rank++) {
    requireSame(`the output of rank ${rank}`, new Int32Array(await device.read(rank)), expected)
  }
  return bandwidthOf(DEVICE_BYTES, job)
}

/** A rank that had to end would have lost its part of the region, and the last allreduce would say so. */
async function cancelMidway(fixtures: Fixtures): Promise<string> {
  const { client } = fixtures
  const start = (): Promise<JobInfo> => client.request<JobInfo>('POST', '/v1/collectives', sumOf(fixtures))
  const jobs = await Promise.all(Array.from({ length: JOBS_TO_CANCEL }, start)).catch(skipIfUnsupported)
  const ended = await Promise.all(
    jobs.map(async ({ id }) => {
      await client.request('POST', `/v1/jobs/${id}/cancel`).catch(() => {})
      return client.request<JobInfo>('GET', `/v1/jobs/${id}?wait=true`)
    }),
  )
  const failed = ended.find(({ state }) => state !== 'cancelled' && state !== 'succeeded')
  if (failed) throw new Error(`a job is ${failed.state}: ${failed.error?.detail}`)
  await allreduceOnDevice(fixtures)
  const caught = ended.filter(({ state, runMs }) => state === 'cancelled' && runMs !== undefined).length
  if (caught === 0) throw new Skipped('no job was running when its cancel came')
  return `${caught} cancelled while running; the next is right`
}

async function transfer(
  { client, device, host }: Fixtures,
  type: 'read' | 'write',
  rank: number,
  peer: number,
): Promise<string> {
  const bytes = randomBytes(HOST_BYTES)
  await (type === 'read' ? host.write(peer, bytes) : device.write(rank, bytes))
  const item = {
    remoteRank: peer,
    remote: { region: host.name },
    local: { region: device.name },
    length: HOST_BYTES,
  }
  const job = await client.transfer({ type, rank, items: [item] })
  const landed = await (type === 'read' ? device.read(rank, { length: HOST_BYTES }) : host.read(peer))
  requireSame(`the remote ${type}`, new Uint8Array(landed), bytes)
  return `${type} ${bandwidthOf(HOST_BYTES, job)}`
}

async function lookUpIntoDevice({ client, size, device, table }: Fixtures, rank: number): Promise<void> {
  const keys = Array.from({ length: size * ROWS_PER_RANK }, (_, key) => key).reverse()
  const rows = new Float32Array(keys.length * DIM).map(() => Math.random())
  await table.write(keys, rows)
  await client.request('POST', `/v1/tables/${table.name}/lookup`, {
    keys,
    output: { rank, region: device.name },
  })
  requireSame('the rows', new Float32Array(await device.read(rank, { length: rows.byteLength })), rows)
}

async function checkRank(report: Report, fixtures: Fixtures, rank: number, own: Client): Promise<void> {
  const describe = (): Promise<DeviceInfo> => own.request('GET', '/v1/device')
  let peers: DeviceInfo['peers'] = []
  await report.check(`rank ${rank} has a device`, async () => {
    const { id, physicalId, chip, cann, ...rest } = await describe()
    peers = rest.peers
    return `${id}, physical id ${physicalId}, ${chip}, CANN ${cann.version}`
  })
  await report.check(`rank ${rank} looks rows up into its device`, () => lookUpIntoDevice(fixtures, rank))
  const kindOf = ({ remoteAccess, passedOver }: (typeof peers)[number]): string =>
    [remoteAccess, passedOver].join()
  const isTried = (peer: (typeof peers)[number]): boolean =>
    fixtures.size <= ALL_PAIRS_WORLD_SIZE || peer === peers.find((each) => kindOf(each) === kindOf(peer))

  for (const { rank: peer } of peers.filter(isTried)) {
    await report.check(`rank ${rank} reads and writes the host memory of rank ${peer}`, async () => {
      const stateNow = async () => (await describe()).peers.find((each) => each.rank === peer)!
      // The first use sets the path up.
      await transfer(fixtures, 'read', rank, peer)
      const before = await stateNow()
      const speeds = [
        await transfer(fixtures, 'read', rank, peer),
        await transfer(fixtures, 'write', rank, peer),
      ]
      const { remoteAccess, remoteBytes, passedOver } = await stateNow()
      // The bytes come back right by the staged path too, which must not hide a dead one.
      if (before.remoteAccess !== 'staged' && remoteBytes - before.remoteBytes < 2 * HOST_BYTES) {
        throw new Error(`the bytes did not go by ${before.remoteAccess}\n${passedOver.join('\n')}`)
      }
      return [remoteAccess, ...speeds, ...passedOver.map((reason) => `not ${reason}`)].join('; ')
    })
  }
}

/** `clients` has one for each rank. */
export async function checkDevices(
  report: Report,
  client: Client,
  clients: readonly Client[],
): Promise<void> {
  report.heading('Devices')
  const size = clients.length
  const name = `doctor-${randomUUID().slice(0, 8)}`
  const [device, host, table] = [
    client.region(`${name}-device`),
    client.region(`${name}-host`),
    client.table(name),
  ]
  const fixtures = { client, size, device, host, table }
  try {
    const made = await report.check('create a device region, a host region and a table', async () => {
      await device.create({ bytes: DEVICE_BYTES, location: 'device' })
      await host.create({ bytes: HOST_BYTES })
      await table.create({ dim: DIM, keyType: 'index', rows: size * ROWS_PER_RANK, durable: false })
    })
    if (!made) return
    await report.check('allreduce on device regions, in chunks', () => allreduceOnDevice(fixtures))
    await report.check('a cancel harms no rank', () => cancelMidway(fixtures))
    for (const [rank, own] of clients.entries()) await checkRank(report, fixtures, rank, own)
  } finally {
    await Promise.allSettled([device.drop(), host.drop(), table.drop()])
  }
}
