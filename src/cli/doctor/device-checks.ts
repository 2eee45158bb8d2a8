// Device regions, and each rank's path to its peers' host memory. What it creates it drops again.
import { randomBytes, randomUUID } from 'node:crypto'
import type { DeviceInfo } from '../../../schemas/hccl.js'
import type { Client, Region, Table } from '../../client/index.js'
import { limits } from '../../contract/limits.js'
import { type Report, requireSame } from './report.js'

/** More than one chunk. */
const DEVICE_BYTES = limits.deviceChunkBytes + 4096
const HOST_BYTES = 64 * 1024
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

async function allreduceOnDevice({ client, size, device }: Fixtures): Promise<void> {
  const count = DEVICE_BYTES / Int32Array.BYTES_PER_ELEMENT
  const ramp = (factor: number): Int32Array => new Int32Array(count).map((_, at) => (at % 1009) * factor)
  for (let rank = 0; rank < size; rank++) await device.write(rank, ramp(rank + 1))
  await client.collective({ op: 'allreduce', dtype: 'int32', count, input: { region: device.name } })
  const expected = ramp((size * (size + 1)) / 2)
  for (let rank = 0; rank < size; rank++) {
    requireSame(`the output of rank ${rank}`, new Int32Array(await device.read(rank)), expected)
  }
}

async function transfer(
  { client, device, host }: Fixtures,
  type: 'read' | 'write',
  rank: number,
  peer: number,
): Promise<void> {
  const bytes = randomBytes(HOST_BYTES)
  await (type === 'read' ? host.write(peer, bytes) : device.write(rank, bytes))
  const item = {
    remoteRank: peer,
    remote: { region: host.name },
    local: { region: device.name },
    length: HOST_BYTES,
  }
  await client.transfer({ type, rank, items: [item] })
  const landed = await (type === 'read' ? device.read(rank, { length: HOST_BYTES }) : host.read(peer))
  requireSame(`the remote ${type}`, new Uint8Array(landed), bytes)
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
    const { id, chip, cann, ...rest } = await describe()
    peers = rest.peers
    return `${id}, ${chip}, CANN ${cann.version}`
  })
  await report.check(`rank ${rank} looks rows up into its device`, () => lookUpIntoDevice(fixtures, rank))
  const isTried = (peer: (typeof peers)[number]): boolean =>
    fixtures.size <= ALL_PAIRS_WORLD_SIZE ||
    peer === peers.find(({ remoteAccess }) => remoteAccess === peer.remoteAccess)

  for (const { rank: peer } of peers.filter(isTried)) {
    await report.check(`rank ${rank} reads and writes the host memory of rank ${peer}`, async () => {
      const stateNow = async () => (await describe()).peers.find((each) => each.rank === peer)!
      const before = await stateNow()
      await transfer(fixtures, 'read', rank, peer)
      await transfer(fixtures, 'write', rank, peer)
      const { remoteAccess, remoteBytes, passedOver } = await stateNow()
      // The bytes come back right by the staged path too, which must not hide a dead one.
      if (before.remoteAccess !== 'staged' && remoteBytes - before.remoteBytes < 2 * HOST_BYTES) {
        throw new Error(`the bytes did not go by ${before.remoteAccess}\n${passedOver.join('\n')}`)
      }
      return [remoteAccess, ...passedOver.map((reason) => `not ${reason}`)].join('; ')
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
    for (const [rank, own] of clients.entries()) await checkRank(report, fixtures, rank, own)
  } finally {
    await Promise.allSettled([device.drop(), host.drop(), table.drop()])
  }
}
