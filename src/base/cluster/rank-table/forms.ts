// The layouts of HCCL's rank tables, each read into one list of devices. Unknown keys are passed over.
import { quote } from '../../../contract/errors.js'
import { type Field, findRepeats } from './field.js'

export type Form = '1.0' | '1.2' | '2.0' | 'cloud' | 'lab'

export interface Device {
  rank: number
  serverId: string
  deviceId: number
  hostAddress?: string
  superPod?: number
  /** The device's entry, and where its rank was read. */
  entry: Field
  rankField: Field
}

const MAX_ID = 2 ** 32 - 1
const SERVER_ID_CHARACTERS = 64
const INSTANCE_ID_CHARACTERS = 1024

function requireCount(field: Field, spelling: 'string' | 'number', actual: number, what: string): void {
  if (!field.given) return
  const stated = field.integer(spelling, 0, MAX_ID)
  if (stated !== actual)
    field.refuse(`says ${stated}, but the table lists ${actual} ${what}; make them agree`)
}

/** Generators also write "reserve" or a masked address in these places. */
function firstAddress(...fields: Field[]): string | undefined {
  return fields.find(({ ipFamily }) => ipFamily !== 0)?.value as string | undefined
}

/** Gives each pod's servers. */
function readSuperPods(pods: Field, serverIds: string[]): unknown[][] {
  const members = pods.items().map((pod) =>
    pod
      .at('server_list')
      .items()
      .map((server) => server.at('server_id')),
  )
  findRepeats(
    members.flat().map((id) => [id.value, id]),
    (id, repetition) => id.refuse(`${repetition}; a server belongs to one super pod`),
  )
  for (const ids of members) {
    const places = ids.map((id) => {
      const place = serverIds.indexOf(id.text(SERVER_ID_CHARACTERS))
      return place >= 0 ? place : id.refuse(`${quote(id.value)} is not in $.server_list`)
    })
    if (Math.max(...places) - Math.min(...places) >= places.length) {
      ids[0]!.warn("HCCL needs a super pod's servers next to each other in $.server_list")
    }
  }
  return members.map((ids) => ids.map(({ value }) => value))
}

function readServerList(root: Field): Device[] {
  const servers = root.at('server_list').items()
  requireCount(root.at('server_count'), 'string', servers.length, 'servers')
  const serverIds = servers.map((server) => server.at('server_id').text(SERVER_ID_CHARACTERS))
  findRepeats(
    servers.map((server, index) => [serverIds[index], server.at('server_id')]),
    (id, repetition) => id.refuse(`${repetition}; give each server its own id`),
  )
  const pods = root.at('super_pod_list').given ? readSuperPods(root.at('super_pod_list'), serverIds) : []

  return servers.flatMap((server, index) => {
    const hostIp = server.at('host_ip')
    if (hostIp.given && !firstAddress(hostIp)) hostIp.warn(`${quote(hostIp.value)} is not an IP address`)
    const hostAddress = firstAddress(hostIp, server.at('host_nic_ip'), server.at('server_ip'))
    const pod = pods.findIndex((ids) => ids.includes(serverIds[index]))
    return server
      .at('device')
      .items()
      .map((entry) => ({
        rank: entry.at('rank_id').integer('string', 0, MAX_ID),
        serverId: serverIds[index]!,
        deviceId: entry.at('device_id').integer('string', 0, MAX_ID),
        hostAddress,
        superPod: pod < 0 ? undefined : pod,
        entry,
        rankField: entry.at('rank_id'),
      }))
  })
}

/** HCCL merges the groups into one world. The cloud form has no rank ids, and counts in file order. */
function readGroupList(root: Field, form: 'cloud' | 'lab'): Device[] {
  const groups = root.at('group_list').items()
  requireCount(root.at('group_count'), 'string', groups.length, 'groups')
  const devices: Device[] = []
  for (const group of groups) {
    const instances = group.at('instance_list').items()
    const before = devices.length
    for (const instance of instances) {
      const serverId = instance.at('server_id').text(SERVER_ID_CHARACTERS)
      const entries = instance.at('devices').items()
      if (form === 'lab' && entries.length > 1)
        entries[1]!.refuse('an instance with a rank_id holds one device')
      for (const entry of entries) {
        const rankField = form === 'lab' ? instance.at('rank_id') : instance.at('server_id')
        const rank = form === 'lab' ? rankField.integer('string', 0, MAX_ID) : devices.length
        const deviceId = entry.at('device_id').integer('string', 0, MAX_ID)
        devices.push({ rank, serverId, deviceId, entry, rankField })
      }
    }
    const own = devices.slice(before)
    requireCount(group.at('instance_count'), 'string', instances.length, 'instances')
    requireCount(group.at('device_count'), 'string', own.length, 'devices')
    requireCount(group.at('device_num'), 'string', own.length, 'devices')
    requireCount(
      group.at('server_num'),
      'string',
      new Set(own.map(({ serverId }) => serverId)).size,
      'servers',
    )
  }
  return devices
}

/** The port "d2h" marks an address of the host's own network card. */
function hostAddressIn(levels: Field[]): string | undefined {
  const onHost = levels
    .map((level) => level.at('rank_addr_list'))
    .flatMap((list) => (Array.isArray(list.value) && list.value.length > 0 ? list.items() : []))
    .filter((address) => [address.at('ports').value].flat().includes('d2h'))
  return firstAddress(...onHost.map((address) => address.at('addr')))
}

/** Layer 0 is the network inside a server, so its instance names the server. */
function readRankList(root: Field): Device[] {
  const entries = root.at('rank_list').items()
  requireCount(root.at('rank_count'), 'number', entries.length, 'ranks')
  return entries.map((entry) => {
    const levels = entry.at('level_list').items()
    const innermost =
      levels.find((level) => level.at('net_layer').integer('number', 0, 7) === 0) ??
      entry.at('level_list').refuse('there is no net_layer 0, whose net_instance_id names the server')
    return {
      rank: entry.at('rank_id').integer('number', 0, MAX_ID),
      serverId: innermost.at('net_instance_id').text(INSTANCE_ID_CHARACTERS),
      deviceId: entry.at('device_id').integer('number', 0, 64),
      hostAddress: hostAddressIn(levels),
      entry,
      rankField: entry.at('rank_id'),
    }
  })
}

export function formOf(root: Field): Form {
  const version = root.at('version')
  if (version.value === '1.0' || version.value === '1.2' || version.value === '2.0') return version.value
  if (version.value === '1.1') {
    version.refuse(
      'version 1.1, for heterogeneous clusters, is not supported; write the table as 1.0, 1.2 or 2.0',
    )
  }
  if (version.given || !root.at('group_list').given) {
    version.refuse(
      `expected "1.0", "1.2" or "2.0" (or none, beside a group_list), not ${quote(version.value)}`,
    )
  }
  const firstInstance = root.at('group_list').items()[0]!.at('instance_list').items()[0]!
  return firstInstance.at('rank_id').given ? 'lab' : 'cloud'
}

export function readDevices(root: Field, form: Form): Device[] {
  if (form === 'cloud' || form === 'lab') return readGroupList(root, form)
  return form === '2.0' ? readRankList(root) : readServerList(root)
}
