// What is known against a path to a peer's host memory before it is tried. A try costs a communicator and the slots.
import type { Cann } from '../../base/addon/device.js'
import { type Family, isNewer } from './chips.js'
import type { Path } from './peer-routes.js'

/** `auto` leaves out what is known to fail or to do harm. A path is the first to try, whatever is known. */
export type RemoteAccessChoice = 'auto' | Path | 'staged'

export interface Machine {
  family: Family
  cann: Cann
  /** As `uname -r` gives it. */
  kernel: string
}

export interface Site {
  server?: string
  superPod?: number
}

export function obstacleToHcom(choice: RemoteAccessChoice, { family, cann }: Machine): string | undefined {
  if (choice !== 'auto' && choice !== 'hcom') return `--remote-access is ${choice}`
  if (!cann.hasHcom) return 'this CANN lacks HcomRegRemoteAccessMem or the Hcom executor'
  if (choice === 'hcom' || family === '910') return undefined
  return 'HcomRegRemoteAccessMem registers nothing on this chip; --remote-access hcom tries it all the same'
}

export function obstacleToOneSided(
  choice: RemoteAccessChoice,
  { cann, kernel }: Machine,
): string | undefined {
  if (choice === 'staged') return '--remote-access is staged'
  if (!cann.hasOneSided) return 'this CANN lacks the one-sided calls'
  const [major = 0, minor = 0] = kernel.split('.').map((part) => parseInt(part))
  if (choice !== 'auto' || major > 5 || (major === 5 && minor > 10)) return undefined
  return `up to Linux 5.10 CANN maps only host memory of its own, and this is ${kernel}; --remote-access one-sided tries it all the same`
}

/** Between near NPUs of A2 and A3 HCCL uses no RDMA, and without it cannot open host memory. */
export function obstacleBetween(family: Family, own: Site, peer: Site): string | undefined {
  if (!isNewer(family) || process.env.HCCL_INTRA_ROCE_ENABLE === '1') return undefined
  const samePod = family === 'A3' && own.superPod !== undefined && own.superPod === peer.superPod
  if (own.server !== peer.server && !samePod) return undefined
  return `within a ${own.server === peer.server ? 'server' : 'super pod'} HCCL reaches host memory only with HCCL_INTRA_ROCE_ENABLE=1`
}
