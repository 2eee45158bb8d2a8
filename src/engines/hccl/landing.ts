// The device memory that remote access reads into and writes from, and the canary that proves a path.
import { randomBytes } from 'node:crypto'
import { type Device, type DeviceMemory, unlessAborted, withDeadline } from '../../base/addon/device.js'
import { Block } from '../../base/addon/memory.js'
import { addressOf, type Arenas, RemotePaths, type Route } from '../../base/addon/remote-access.js'
import type { Runtime } from '../../base/addon/runtime.js'
import { Serial } from '../../base/serial.js'
import { HcomdError } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'

const CANARY_BYTES = 64

/** What a rank has registered, and random bytes in there by which a peer can tell that it really reads them. */
export interface Offer {
  arenas: Arenas
  canaryAddress: number
  canary: string
}

export class Landing {
  readonly #users = new Serial()

  private constructor(
    readonly paths: RemotePaths,
    private readonly canary: Block,
  ) {}

  static async open(device: Device, runtime: Runtime): Promise<Landing> {
    return new Landing(new RemotePaths(device, runtime), await Block.allocate(runtime, CANARY_BYTES))
  }

  /** Gives the whole pool to one user at a time. Once `work` has begun, this settles only when it has. */
  use<T>(signal: AbortSignal, work: (pool: DeviceMemory) => Promise<T>): Promise<T> {
    let begun = false
    const turn = this.#users.run(async () => {
      const pool = await this.paths.landing()
      signal.throwIfAborted()
      begun = true
      return work(pool)
    })
    return unlessAborted(signal, turn).catch((error: unknown) => {
      if (begun) return turn
      throw error
    })
  }

  /** The canary is new each time, so that what an earlier read left in the pool cannot pass for it. */
  async offer(arenas: Arenas): Promise<Offer> {
    const canary = randomBytes(CANARY_BYTES)
    await this.canary.write(0, canary)
    return { arenas, canaryAddress: addressOf(this.canary), canary: canary.toString('hex') }
  }

  async prove(path: Route['path'], peer: number, { arenas, canaryAddress, canary }: Offer): Promise<void> {
    const read = await withDeadline('the canary read', limits.deviceCallMs, (signal) =>
      this.use(signal, async (pool) => {
        await this.paths.move(
          { path, peer, arenas },
          'read',
          Float64Array.of(canaryAddress, 0, CANARY_BYTES),
          signal,
        )
        return pool.read(0, CANARY_BYTES)
      }),
    )
    if (read.toString('hex') === canary) return
    throw new HcomdError(
      'ENGINE_ERROR',
      `the canary read from rank ${peer} reported success but came back wrong`,
    )
  }
}
