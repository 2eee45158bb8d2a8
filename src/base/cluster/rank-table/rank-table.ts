// Reads and checks an HCCL rank table. Connects to nothing.
import { readFileSync, statSync } from 'node:fs'
import { resolve } from 'node:path'
import { parse } from 'lossless-json'
import { quote, StartError } from '../../../contract/errors.js'
import { limits } from '../../../contract/limits.js'
import { Field, findRepeats } from './field.js'
import { type Device, type Form, formOf, readDevices } from './forms.js'

export interface TableRank {
  rank: number
  serverId: string
  deviceId: number
  /** Its place among its server's ranks. */
  localRank: number
  /** Where the table says that the host is reached, which is not the device's address. */
  hostAddress?: string
  /** Its place in the table's list of super pods. */
  superPod?: number
}

export interface RankTable {
  /** Absolute, as HCCL opens the file itself. */
  path: string
  form: Form
  /** By rank. */
  ranks: TableRank[]
  /** What HCCL would refuse and the host engine does not need, each with its JSON path. */
  warnings: string[]
}

function readText(path: string): string {
  try {
    if (statSync(path).size > limits.rankTableBytes) {
      throw new Error(`it is past the limit of ${limits.rankTableBytes} bytes (rankTableBytes)`)
    }
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path))
  } catch (error) {
    throw new StartError(`cannot be read as UTF-8 text: ${(error as Error).message}`)
  }
}

/** Unlike JSON.parse, this parser refuses a repeated key and always gives the position. */
function parseText(text: string): unknown {
  try {
    return parse(text, undefined, Number)
  } catch (error) {
    const [, cause = (error as Error).message, position = 0] =
      /^(.*) at position (\d+)$/s.exec((error as Error).message) ?? []
    const lines = text.slice(0, Number(position)).split(/\r\n?|\n/)
    throw new StartError(
      `line ${lines.length}, column ${lines.at(-1)!.length + 1}: ${quote(cause)}; a rank table is plain ` +
        'JSON in UTF-8, with straight double quotes and no comments or trailing commas',
    )
  }
}

function checkRanks(devices: Device[]): Device[] {
  findRepeats(
    devices.map(({ rank, rankField }) => [rank, rankField]),
    (field, repetition) => field.refuse(`${repetition}; give each device its own rank`),
  )
  const past = devices.find(({ rank }) => rank >= devices.length)
  past?.rankField.refuse(`rank ${past.rank} leaves a gap; number the ranks 0 to ${devices.length - 1}`)

  const byRank = devices.toSorted((a, b) => a.rank - b.rank)
  const firsts = byRank.filter(({ serverId }, rank) => serverId !== byRank[rank - 1]?.serverId)
  const seen = new Set<string>()
  for (const { rank, serverId, rankField } of firsts) {
    if (seen.has(serverId)) {
      rankField.refuse(
        `rank ${rank} is apart from the other ranks of ${quote(serverId)}; number them in one run`,
      )
    }
    seen.add(serverId)
  }
  findRepeats(
    devices.map(({ serverId, deviceId, entry }) => [`${deviceId} ${serverId}`, entry.at('device_id')]),
    (field, repetition) => field.refuse(`${repetition} on the same server; give each rank its own device`),
  )
  return byRank
}

function checkPorts({ entry }: Device, form: Form): void {
  for (const port of ['device_port', 'host_port', 'backup_device_port'].map((name) => entry.at(name))) {
    if (port.given) port.integer(form === '2.0' ? 'number' : 'string', 1, 65_535)
  }
}

function checkDeviceAddresses(devices: Device[], form: Form): void {
  // One server, or the servers of one super pod, may do without the devices' network cards.
  const needed = form !== '1.2' && devices.some(({ serverId }) => serverId !== devices[0]!.serverId)
  const valid: Field[] = []
  for (const address of devices.map(({ entry }) => entry.at('device_ip'))) {
    const family = address.ipFamily
    if (family !== 0) valid.push(address)
    if (!address.given) {
      if (needed) address.warn('HCCL needs the address of each device across servers')
    } else if (family === 0) {
      address.warn(`${quote(address.value)} is not an IP address`)
    } else if (family !== valid[0]!.ipFamily) {
      address.warn(`${quote(address.value)} is not of the same IP family as ${valid[0]!.path}`)
    }
  }
  findRepeats(
    valid.map((address) => [address.value, address]),
    (address, repetition) => address.warn(repetition),
  )
}

function readChecked(path: string): RankTable {
  const warnings: string[] = []
  const root = new Field(parseText(readText(path)), '$', warnings)
  // First, as a table that is still being written may hold nothing else yet.
  const status = root.at('status')
  if (status.given && status.value !== 'completed') {
    status.refuse(
      `${quote(status.value)} is not "completed"; HCCL needs exactly that, once the table is whole`,
    )
  }
  const form = formOf(root)
  if (!status.given && form !== '2.0') status.warn('HCCL waits until this is "completed"; add it')
  const devices = checkRanks(readDevices(root, form))
  for (const device of devices) checkPorts(device, form)
  if (form !== '2.0') checkDeviceAddresses(devices, form)

  let firstRank = 0
  const ranks = devices.map(({ rank, serverId, deviceId, hostAddress, superPod }) => {
    if (serverId !== devices[firstRank]!.serverId) firstRank = rank
    return { rank, serverId, deviceId, localRank: rank - firstRank, hostAddress, superPod }
  })
  return { path, form, ranks, warnings }
}

/** Throws a StartError that gives the file and the JSON path. */
export function readRankTable(file: string): RankTable {
  try {
    return readChecked(resolve(file))
  } catch (error) {
    if (!(error instanceof StartError)) throw error
    throw new StartError(`rank table ${JSON.stringify(file)}: ${error.message}`)
  }
}

/** Under the hccl engine, the table's warnings are errors. */
export function requireFitForHccl({ path, warnings }: RankTable): void {
  if (warnings.length === 0) return
  const more = warnings.length > 1 ? ` (and ${warnings.length - 1} more; see hcomd topology)` : ''
  throw new StartError(`rank table ${JSON.stringify(path)} will not do for HCCL: ${warnings[0]}${more}`)
}
