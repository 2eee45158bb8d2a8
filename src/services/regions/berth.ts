// Where a rank keeps its part of a region. The part of an imported region comes and goes with its worker.
import { createHash } from 'node:crypto'
import type { Device } from '../../base/addon/device.js'
import { ImportedMemory } from '../../base/addon/device-sharing.js'
import { Serial } from '../../base/serial.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { RegionPart } from './part.js'

/** A worker's memory, which this rank has opened. */
export interface Import {
  memory: ImportedMemory
  /** Of the key and the offset, to tell a repeat by. */
  digest: string
}

/** No error gives the key back, as errors are logged and kept. */
export async function openImport(
  device: Device,
  key: string,
  offset: number,
  bytes: number,
): Promise<Import> {
  // CANN's key is a C string in 65 bytes, which may be sent with the zeros that end it.
  const decoded = /^([0-9a-f]{2}){1,65}$/i.test(key) ? Buffer.from(`${key}00`, 'hex') : Buffer.alloc(1)
  const name = decoded.subarray(0, decoded.indexOf(0))
  if (name.length === 0 || name.length > 64)
    throw invalid('key must be the 1 to 64 bytes of an export key, in hex')
  const digest = createHash('sha256').update(name).update(`\0${offset}`).digest('hex')
  return { memory: await ImportedMemory.open(device, name, offset, bytes), digest }
}

export class Berth {
  readonly #changes = new Serial()
  /** Also once the part has gone, until nothing uses its memory. */
  #import: Import | undefined
  #closed = false

  constructor(public part?: RegionPart) {}

  /** Takes `given` over, also when it throws. Any other memory that the berth had is given back first. */
  take(given: Import): Promise<RegionPart> {
    return this.#changes.run(async () => {
      try {
        if (this.part && this.#import?.digest === given.digest) return this.part
        await this.#giveBack()
        if (this.#closed) throw new HcomdError('NOT_FOUND', 'the region was dropped as it was being made')
        this.#import = given
        return (this.part = new RegionPart(given.memory))
      } finally {
        if (this.#import !== given) await given.memory.release()
      }
    })
  }

  /** Resolves once the worker may free its memory. May be repeated. */
  giveBack(): Promise<void> {
    return this.#changes.run(() => this.#giveBack())
  }

  async close(): Promise<void> {
    this.#closed = true
    await this.#vacate()
  }

  async #vacate(): Promise<void> {
    const { part } = this
    this.part = undefined
    await part?.unpin()
  }

  async #giveBack(): Promise<void> {
    await this.#vacate()
    if (!this.#import || (await this.#import.memory.awaitReturn(limits.busyMs))) return
    throw new HcomdError('BUSY', "a job or a download still uses the worker's memory; keep it, and retry")
  }
}
