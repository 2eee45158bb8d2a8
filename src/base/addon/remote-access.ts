// The device's two ways to a peer's host memory. Bytes go to and from the landing pool.
import type { TransferType } from '../../contract/collectives.js'
import { limits } from '../../contract/limits.js'
import {
  CONNECT_MS,
  type DeadlineHandle,
  type Device,
  type DeviceMemory,
  type DeviceMemoryHandle,
} from './device.js'
import type { CommunicatorSpec } from './hccl.js'
import { addon, type Eventually, type Handle } from './load.js'
import type { Memory } from './operations.js'
import type { Runtime, RuntimeHandle } from './runtime.js'
import type { Keys } from './layout.js'
import type { TableHandle, TableReader } from './tables.js'

/** The start of a heap, as its owner has registered it. */
export interface Arenas {
  addresses: number[]
  arenaBytes: number
}

/** How this device reaches one peer. */
export interface Route {
  path: 'hcom' | 'one-sided'
  peer: number
  arenas: Arenas
}

/** Rows of an address in the peer's heap, an offset in the landing pool, and bytes. */
export type RemoteItems = Float64Array

interface Functions {
  openHcom(runtime: RuntimeHandle, landing: DeviceMemoryHandle, rankTable: string): Promise<Arenas>
  closeHcom(): Promise<void>
  moveByHcom(type: TransferType, peer: number, items: RemoteItems, arenas: Arenas): Promise<void>
  openOneSided(
    runtime: RuntimeHandle,
    landing: DeviceMemoryHandle,
    peer: number,
    pair: CommunicatorSpec,
  ): Promise<Arenas>
  exchangeDescriptors(peer: number, timeoutSeconds: number): Promise<void>
  closeOneSided(peer: number): Promise<void>
  moveOneSided(type: TransferType, peer: number, items: RemoteItems, deadline: DeadlineHandle): Promise<void>
  addressOfBlock(block: Handle<string>): number
  findShards(table: TableHandle, keys: Keys, shards: Uint32Array): Eventually<void>
  locateRows(
    table: TableHandle,
    keys: Keys,
    addresses: Float64Array,
    shard: number,
  ): Eventually<number | undefined>
}

const EXCHANGE_SECONDS = 20

/** Where a Block starts in this rank's heap. */
export function addressOf(block: Memory): number {
  return addon<Functions>().addressOfBlock(block.handle)
}

export async function shardsOf(table: TableReader, keys: Keys): Promise<Uint32Array> {
  const shards = new Uint32Array(keys.count)
  await addon<Functions>().findShards(table.handle, keys, shards)
  return shards
}

/**
 * Where this rank has the keys' rows, zero for an absent key, and a number that changes with any row. That is
 * undefined, and the addresses are void, if the shard is being changed or is lost.
 */
export async function locateRows(
  table: TableReader,
  shard: number,
  keys: Keys,
): Promise<{ addresses: Float64Array; sequence?: number }> {
  const addresses = new Float64Array(keys.count)
  return { addresses, sequence: await addon<Functions>().locateRows(table.handle, keys, addresses, shard) }
}

/** Opening a path again replaces it, with the arenas that the heap has reached by then. */
export class RemotePaths {
  readonly #native = addon<Functions>()
  #landing: Promise<DeviceMemory> | undefined

  constructor(
    private readonly device: Device,
    private readonly runtime: Runtime,
  ) {}

  /** Allocated on first use: a 310P must make a communicator before it allocates, and most ranks never need it. */
  landing(): Promise<DeviceMemory> {
    return (this.#landing ??= this.device.allocate(limits.landingPoolBytes).catch((error: unknown) => {
      this.#landing = undefined
      throw error
    }))
  }

  /** Every rank of the table does this at the same time. */
  async openHcom(rankTable: string): Promise<Arenas> {
    const { handle } = await this.landing()
    return this.device.submitter.runToEnd('HcomRegRemoteAccessMem', CONNECT_MS, () =>
      this.#native.openHcom(this.runtime.handle, handle, rankTable),
    )
  }

  closeHcom(): Promise<void> {
    return this.device.submitter.runToEnd('HcomDestroy', 0, () => this.#native.closeHcom())
  }

  /** Both ranks do this at the same time, and then `exchangeDescriptors`. */
  async openOneSided(peer: number, pair: CommunicatorSpec): Promise<Arenas> {
    const { handle } = await this.landing()
    return this.device.submitter.runToEnd('HcclRegisterMem', CONNECT_MS, () =>
      this.#native.openOneSided(this.runtime.handle, handle, peer, pair),
    )
  }

  exchangeDescriptors(peer: number): Promise<void> {
    return this.device.submitter.runToEnd('HcclExchangeMemDesc', CONNECT_MS, () =>
      this.#native.exchangeDescriptors(peer, EXCHANGE_SECONDS),
    )
  }

  closeOneSided(peer: number): Promise<void> {
    return this.device.submitter.runToEnd('HcclDeregisterMem', 0, () => this.#native.closeOneSided(peer))
  }

  move(
    { path, peer, arenas }: Route,
    type: TransferType,
    items: RemoteItems,
    signal: AbortSignal,
  ): Promise<void> {
    return this.device.submitter.run(`a remote ${type} by ${path}`, signal, (deadline) =>
      path === 'hcom'
        ? this.#native.moveByHcom(type, peer, items, arenas)
        : this.#native.moveOneSided(type, peer, items, deadline),
    )
  }
}
