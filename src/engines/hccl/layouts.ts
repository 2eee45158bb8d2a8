// Which sets of NPUs each chip's HCCL takes.
import type { HcclCall } from '../../base/addon/hccl.js'
import type { Family } from './chips.js'

/** Where a member's NPU is. */
export interface Seat {
  server: string
  /** The physical id. */
  device: number
}

const MOST_IN_310P_EXCHANGE = 4

/** Whether all are on one server, and there within one aligned run of `devices` ids. */
function areWithin(seats: readonly Seat[], devices: number): boolean {
  return new Set(seats.map(({ server, device }) => `${Math.floor(device / devices)} ${server}`)).size === 1
}

/** HcclAllGatherV and HcclReduceScatterV, where CANN 8.1 and 9.2 both have them. */
export function takesUnevenCalls(family: Family, seats: readonly Seat[]): boolean {
  return family === 'A2' ? areWithin(seats, 8) : family === '310P' && seats.length <= MOST_IN_310P_EXCHANGE
}

function objectionOf910(seats: readonly Seat[]): string | undefined {
  const byServer = new Map<string, number>()
  for (const { server } of seats) byServer.set(server, (byServer.get(server) ?? 0) + 1)
  const counts = [...new Set(byServer.values())]
  if (counts.length > 1 || ![1, 2, 4, 8].includes(counts[0]!))
    return `HCCL on a 910 needs 1, 2, 4 or 8 members on a server, the same on each, not ${counts.join(' and ')}`
  if (byServer.size > 1 || seats.length === 8 || areWithin(seats, 4)) return undefined
  const devices = seats.map(({ device }) => device).join(', ')
  return `HCCL on a 910 needs ${seats.length} members to be within devices 0-3 or 4-7, not on ${devices}`
}

function objectionOf310P(call: HcclCall, seats: readonly Seat[]): string | undefined {
  if (!areWithin(seats, Infinity)) return 'HCCL on a 310P works within one server'
  if (!call.startsWith('HcclAlltoAll') || seats.length <= MOST_IN_310P_EXCHANGE) return undefined
  return `a 310P runs this op as ${call}, which takes at most ${MOST_IN_310P_EXCHANGE} members, not ${seats.length}`
}

export function objectionToLayout(
  family: Family,
  call: HcclCall,
  seats: readonly Seat[],
): string | undefined {
  if (family === '910') return objectionOf910(seats)
  return family === '310P' ? objectionOf310P(call, seats) : undefined
}
