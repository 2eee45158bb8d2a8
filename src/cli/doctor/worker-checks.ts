// What needs a second process on an NPU of this machine: sharing its memory with a rank, and a fault.
import { randomUUID } from 'node:crypto'
import { lookup } from 'node:dns/promises'
import { networkInterfaces } from 'node:os'
import type { DeviceInfo } from '../../../schemas/hccl.js'
import type { Client } from '../../client/index.js'
import { bytesOf } from '../../contract/dtypes.js'
import { familyOf, isNewer } from '../../engines/hccl/chips.js'
import { skipIfUnsupported } from './collective-checks.js'
import { ramp } from './device-checks.js'
import { visibleDevices } from './machine.js'
import { bandwidthOf, type Report, requireSame, Skipped } from './report.js'
import { withWorker } from './worker.js'

/** Whole huge pages, as an export must be. The region leaves one free at each end. */
const MARGIN_BYTES = 2 << 20
const SHARED_BYTES = 16 << 20

/** The rank at `--url`. */
export interface Neighbour {
  url: string
  rank: number
  /** One for each rank. */
  clients: readonly Client[]
}

async function isThisMachine(url: string): Promise<boolean> {
  const { address } = await lookup(new URL(url).hostname.replace(/^\[|\]$/g, ''))
  return (
    address.startsWith('127.') ||
    Object.values(networkInterfaces())
      .flat()
      .some((each) => each?.address === address)
  )
}

async function deviceBeside({ url, rank, clients }: Neighbour): Promise<DeviceInfo> {
  const device = await clients[rank]!.request<DeviceInfo>('GET', '/v1/device')
  if (!(await isThisMachine(url)) || !visibleDevices().includes(device.physicalId))
    throw new Skipped(`this process does not see the NPU of rank ${rank}; run hcomd doctor beside that rank`)
  if (isNewer(familyOf(device.chip))) return device
  throw new Skipped(`an ${device.chip} serves one process at a time`)
}

/** The worker's rank sums the worker's memory with the other ranks' device regions. */
export async function shareMemory(report: Report, neighbour: Neighbour): Promise<string> {
  const { rank, clients } = neighbour
  const { physicalId, sharesMemory, cann } = await deviceBeside(neighbour)
  if (!sharesMemory) throw new Skipped(`CANN ${cann.version} lacks the calls`)
  const client = clients[rank]!
  const name = `doctor-${randomUUID().slice(0, 8)}`
  const [shared, others] = [client.region(`${name}-shared`), client.region(`${name}-others`)]
  const framed = (factor: number): Buffer => {
    const margin = Buffer.alloc(MARGIN_BYTES, 0x55)
    return Buffer.concat([margin, bytesOf(ramp(SHARED_BYTES, factor)), margin])
  }

  return withWorker(physicalId, async (worker) => {
    const key = Buffer.from(await worker('share', framed(1)))
    for (const encoding of ['hex', 'utf8'] as const) report.hide(key.toString(encoding))
    let id: string
    try {
      const definition = { bytes: SHARED_BYTES, location: 'device' } as const
      await shared.create({ ...definition, ranks: [rank], key: key.toString('hex'), offset: MARGIN_BYTES })
      await others.create(definition)
      for (const other of clients.keys()) if (other !== rank) await others.write(other, ramp(SHARED_BYTES, 1))
      const sum = {
        op: 'allreduce',
        dtype: 'int32',
        count: SHARED_BYTES / Int32Array.BYTES_PER_ELEMENT,
        round: 0,
      } as const
      const ids = await Promise.all(
        clients.map((each, at) =>
          each.joinByPlace(name, { ...sum, inputRegion: (at === rank ? shared : others).name }),
        ),
      ).catch(skipIfUnsupported)
      id = ids[rank]!
    } finally {
      await Promise.allSettled([shared.drop(), others.drop()])
    }
    requireSame("the worker's memory", await worker('takeBack'), framed(clients.length))
    return `allreduce ${bandwidthOf(SHARED_BYTES, await client.request('GET', `/v1/jobs/${id}`))}`
  })
}

/** On the NPU of the rank, which must live through it, or with no cluster on the first. */
export async function provokeFault(neighbour?: Neighbour): Promise<string> {
  const physicalId = neighbour ? (await deviceBeside(neighbour)).physicalId : visibleDevices()[0]!
  const outcome = await withWorker(physicalId, (worker) => worker('provokeFault'))
  if ('landed' in outcome) {
    if (outcome.landed) throw new Skipped('the device read the freed memory, so nothing failed')
    throw new Error('a copy from freed memory brought no bytes, and yet counted as a success')
  }
  await neighbour?.clients[neighbour.rank]!.collective({ op: 'barrier' }).catch(skipIfUnsupported)
  const after = outcome.isLasting ? 'a rank would end and restart' : 'a rank would go on'
  return `${after}; ${outcome.error}`
}
