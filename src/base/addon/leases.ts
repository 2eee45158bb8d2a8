import type { Lease } from '../replication/protocol.js'
import { addon } from './load.js'
import type { Runtime, RuntimeHandle } from './runtime.js'
import type { ShardHandle, ShardMemory } from './shards.js'

/** The leases between this rank and a peer; see native/links/leases.h. Times are what is left. */
interface View {
  era: number
  grantedMs: number
  formerMs: number
  heldEra: number
  heldMs: number
}

interface Functions {
  startLeases(runtime: RuntimeHandle, lengthMs: number, intervalMs: number): void
  viewLeases(runtime: RuntimeHandle, peer: number, view: Float64Array): void
  revokeLease(runtime: RuntimeHandle, peer: number, era: number): void
  serveUnder(runtime: RuntimeHandle, shard: ShardHandle, leases: Lease[] | undefined): void
  isServed(shard: ShardHandle): boolean
}

export class Leases {
  readonly #native = addon<Functions>()
  readonly #numbers = new Float64Array(5)

  /** Before any peer is met or shard made. From then on a shard can be read only while it is served. */
  constructor(
    private readonly runtime: Runtime,
    lengthMs: number,
    intervalMs: number,
  ) {
    this.#native.startLeases(runtime.handle, lengthMs, intervalMs)
  }

  with(peer: number): View {
    const numbers = this.#numbers
    this.#native.viewLeases(this.runtime.handle, peer, numbers)
    return {
      era: numbers[0]!,
      grantedMs: numbers[1]!,
      formerMs: numbers[2]!,
      heldEra: numbers[3]!,
      heldMs: numbers[4]!,
    }
  }

  revoke({ rank, era }: Lease): void {
    this.#native.revokeLease(this.runtime.handle, rank, era)
  }

  /** Readers on this server may use the copy while all of `leases` are held. Pass none before it is released. */
  serve({ handle }: ShardMemory, leases: Lease[] | undefined): void {
    this.#native.serveUnder(this.runtime.handle, handle, leases)
  }

  isServed({ handle }: ShardMemory): boolean {
    return this.#native.isServed(handle)
  }
}
