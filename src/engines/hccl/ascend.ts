// All that a rank has because it has an NPU.
import { setTimeout as sleep } from 'node:timers/promises'
import type { BaseLogger } from 'pino'
import type { DeviceInfo } from '../../../schemas/hccl.js'
import { countDevices, Device } from '../../base/addon/device.js'
import type { Cluster, ClusterView } from '../../base/cluster/cluster.js'
import { requireFitForHccl } from '../../base/cluster/rank-table/rank-table.js'
import type { Engine } from '../../services/collectives/engine.js'
import { HcomdError, StartError } from '../../contract/errors.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import { familyOf } from './chips.js'
import { Communicators } from './communicators.js'
import { HcclEngine } from './engine.js'
import { Landing } from './landing.js'
import { RemoteAccess, type RemoteAccessSettings } from './remote-access.js'
import { RemoteTransfers } from './transfers.js'

/** The submitting thread may be waiting for a peer that has stopped first. */
const STOP_MS = 3000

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
    return countDevices() > 0 ? undefined : 'CANN sees no device; check npu-smi info'
  } catch (error) {
    if (error instanceof HcomdError) return error.message
    throw error
  }
}

function deviceIdOf({ device, rankTable, rank, urls }: AscendSettings): number {
  const localRank = urls.slice(0, rank).filter(({ hostname }) => hostname === urls[rank]!.hostname).length
  return device ?? rankTable?.ranks[rank]!.deviceId ?? localRank
}

function cannotStart(reason: string): StartError {
  return new StartError(`the hccl engine cannot start: ${reason}. To run without an NPU, pass --engine host.`)
}

/** Decides the engine: undefined means `host`. */
export function openDevice(settings: AscendSettings, log: BaseLogger): Device | undefined {
  const { engine, rankTable, hcclStuckMs: stuckMs } = settings
  if (engine === 'host') return undefined
  const lack = lackOfDevice()
  if (lack && engine === 'hccl') throw cannotStart(lack)
  if (lack) return void log.info(`engine auto chose host: ${lack.split('\n')[0]}; hcomd doctor says more`)
  if (rankTable) requireFitForHccl(rankTable)

  const onStuck = (what: string): void => {
    log.fatal(
      `${what} is stuck inside CANN and cannot be aborted (--hccl-stuck-ms); this rank ends, to be restarted`,
    )
    // An orderly exit would run CANN's own handlers, which wait for the stuck call.
    process.kill(process.pid, 'SIGKILL')
  }
  let device: Device
  try {
    device = new Device({ id: deviceIdOf(settings), stuckMs, onStuck })
  } catch (error) {
    throw cannotStart((error as Error).message)
  }
  const { id, chip, cann } = device
  const verb = engine === 'auto' ? 'engine auto chose hccl, as there is' : 'engine hccl runs on'
  log.info(`${verb} device ${id}, an ${chip}, with CANN ${cann.version} in ${cann.root}`)
  if (familyOf(chip) === 'unknown')
    log.warn(`hcomd does not know ${chip}, and offers only what every chip has`)
  return device
}

export class Ascend {
  readonly remoteAccess: RemoteAccess
  readonly #communicators: Communicators

  private constructor(
    private readonly cluster: Cluster,
    jobs: Jobs,
    readonly device: Device,
    landing: Landing,
    settings: AscendSettings,
    log: BaseLogger,
  ) {
    this.remoteAccess = new RemoteAccess(cluster, jobs, device, landing, settings, log)
    this.#communicators = new Communicators(cluster, device, settings.rankTable?.path, log)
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
    return new HcclEngine(this.cluster, this.device, this.#communicators, transfers, host)
  }

  describe(): DeviceInfo {
    const { id, chip, cann } = this.device
    const missingSymbols = Object.keys(cann.symbols).filter((name) => cann.symbols[name] === null)
    return {
      id,
      chip,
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
