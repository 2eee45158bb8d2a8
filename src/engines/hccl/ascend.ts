// All that a rank has because it has an NPU.
import { setTimeout as sleep } from 'node:timers/promises'
import type { BaseLogger } from 'pino'
import type { DeviceInfo } from '../../../schemas/hccl.js'
import { Device, findDevices } from '../../base/addon/device.js'
import type { Cluster, ClusterView } from '../../base/cluster/cluster.js'
import { requireFitForHccl } from '../../base/cluster/rank-table/rank-table.js'
import type { Engine } from '../../services/collectives/engine.js'
import { HcomdError, StartError } from '../../contract/errors.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import { limits } from '../../contract/limits.js'
import { familyOf, isNewer } from './chips.js'
import { Communicators } from './communicators.js'
import { HcclEngine } from './engine.js'
import { Landing } from './landing.js'
import { RemoteAccess, type RemoteAccessSettings } from './remote-access.js'
import { Stops } from './stops.js'
import { RemoteTransfers } from './transfers.js'

/** The submitting thread may be waiting for a peer that has stopped first. */
const STOP_MS = 3000
/** For the error of the call that met a fault to reach its client. */
const LAST_WORDS_MS = 500

export interface AscendSettings extends RemoteAccessSettings {
  rank: number
  urls: URL[]
  engine: 'auto' | 'host' | 'hccl'
  device?: number
  hcclStuckMs: number
}

/** Gives the reason, if there is no device to be had. */
function lackOfDevice(): string | undefined {
  try {
    return findDevices().length > 0 ? undefined : 'CANN sees no device; check npu-smi info'
  } catch (error) {
    if (error instanceof HcomdError) return error.message
    throw error
  }
}

/** The index among the visible devices. A rank table has physical ids, which differ in a container. */
function deviceIdOf({ device, rankTable, rank, urls }: AscendSettings): number {
  if (device !== undefined) return device
  if (!rankTable)
    return urls.slice(0, rank).filter(({ hostname }) => hostname === urls[rank]!.hostname).length
  const { deviceId } = rankTable.ranks[rank]!
  const visible = findDevices()
  if (visible.includes(deviceId)) return visible.indexOf(deviceId)
  throw new Error(
    `the rank table gives rank ${rank} the physical device ${deviceId}, and this process sees ${visible.join(', ')}; check npu-smi info and ASCEND_RT_VISIBLE_DEVICES`,
  )
}

/**
 * So that a worker's own HCCL on the same NPU finds the usual ports free. Gives the variables that it has set.
 * It cannot wait until the chip is known: glibc frees the list of variables as it adds one, which would crash a
 * thread of CANN's that is reading it. Removing one frees nothing.
 */
function leaveDefaultPorts(): string[] {
  const { env } = process
  // The host's range would override a base port.
  const ranges = [
    'HCCL_NPU_SOCKET_PORT_RANGE',
    ...(env.HCCL_IF_BASE_PORT ? [] : ['HCCL_HOST_SOCKET_PORT_RANGE']),
  ]
  const unset = ranges.filter((name) => env[name] === undefined)
  for (const name of unset) env[name] = 'auto'
  return unset
}

function cannotStart(reason: string): StartError {
  return new StartError(`the hccl engine cannot start: ${reason}. To run without an NPU, pass --engine host.`)
}

/** Decides the engine: undefined means `host`. */
export function openDevice(settings: AscendSettings, log: BaseLogger): Device | undefined {
  const { engine, rankTable, hcclStuckMs: stuckMs } = settings
  if (engine === 'host') return undefined
  const portRanges = leaveDefaultPorts()
  const lack = lackOfDevice()
  if (lack && engine === 'hccl') throw cannotStart(lack)
  if (lack) return void log.info(`engine auto chose host: ${lack.split('\n')[0]}; hcomd doctor says more`)
  if (rankTable) requireFitForHccl(rankTable)

  // An orderly exit would run CANN's own handlers, which wait for what is stuck or broken.
  const die = (): void => void process.kill(process.pid, 'SIGKILL')
  const onStuck = (what: string): void => {
    log.fatal(
      `${what} is stuck inside CANN and cannot be aborted (--hccl-stuck-ms); this rank ends, to be restarted`,
    )
    die()
  }
  const onBroken = (fault: string): void => {
    log.fatal(`the device takes no more work from this process; this rank ends, to be restarted: ${fault}`)
    setTimeout(die, LAST_WORDS_MS)
  }
  let device: Device
  try {
    device = new Device({ id: deviceIdOf(settings), stuckMs, onStuck, onBroken })
  } catch (error) {
    throw cannotStart((error as Error).message)
  }
  const { id, physicalId, chip, cann } = device
  // Older chips have no ranges, and HCCL reads them at its first call.
  if (!isNewer(familyOf(chip))) for (const name of portRanges) delete process.env[name]
  const verb = engine === 'auto' ? 'engine auto chose hccl, as there is' : 'engine hccl runs on'
  log.info(
    `${verb} device ${id} (physical id ${physicalId}), an ${chip}, with CANN ${cann.version} in ${cann.root}`,
  )
  if (familyOf(chip) === 'unknown')
    log.warn(`hcomd does not know ${chip}, and offers only what every chip has`)
  return device
}

export class Ascend {
  readonly remoteAccess: RemoteAccess
  readonly #communicators: Communicators
  readonly #stops: Stops

  private constructor(
    private readonly cluster: Cluster,
    jobs: Jobs,
    readonly device: Device,
    landing: Landing,
    settings: AscendSettings,
    log: BaseLogger,
  ) {
    const communicators = new Communicators(cluster, device, settings.rankTable?.path, log)
    this.#communicators = communicators
    this.remoteAccess = new RemoteAccess(cluster, jobs, device, landing, communicators, settings, log)
    // A chip that cannot abort a stream gains nothing by giving up early.
    this.#stops = new Stops(
      cluster,
      isNewer(familyOf(device.chip)) ? limits.deviceDrainMs : settings.hcclStuckMs,
    )
    cluster.on('state', (rank, state) => void (state === 'down' && this.#communicators.dropThoseWith(rank)))
  }

  static async start(
    cluster: Cluster,
    jobs: Jobs,
    device: Device,
    settings: AscendSettings,
    log: BaseLogger,
  ): Promise<Ascend> {
    return new Ascend(cluster, jobs, device, await Landing.open(device, cluster.runtime), settings, log)
  }

  /** Once. */
  engineOver(host: Engine): Engine {
    const transfers = new RemoteTransfers(this.cluster, this.remoteAccess)
    return new HcclEngine(this.cluster, this.device, this.#communicators, this.#stops, transfers, host)
  }

  describe(): DeviceInfo {
    const { id, physicalId, chip, cann } = this.device
    const missingSymbols = Object.keys(cann.symbols).filter((name) => cann.symbols[name] === null)
    return {
      id,
      physicalId,
      chip,
      sharesMemory: cann.hasSharing,
      cann: { root: cann.root, version: cann.version, missingSymbols },
      communicators: this.#communicators.list(),
      peers: this.remoteAccess.describe(),
    }
  }

  /** With the path to each peer. */
  describeCluster(): ClusterView {
    const view = this.cluster.describe()
    const ranks = view.ranks.map((peer) =>
      peer.rank === view.rank ? peer : { ...peer, remoteAccess: this.remoteAccess.routes.pathTo(peer.rank) },
    )
    return { ...view, ranks }
  }

  /** Frees HCCL's ports and links, which the next process would otherwise find taken for a while. */
  async stop(): Promise<void> {
    const closed = Promise.all([
      this.remoteAccess.close(),
      this.#communicators.dropThoseWith(this.cluster.rank),
    ])
    await Promise.race([closed, sleep(STOP_MS)])
  }
}
