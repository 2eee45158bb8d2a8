import type { Place } from '../../../schemas/collectives.js'
import type { Extent } from '../../base/addon/operations.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import type { Region, Regions } from '../regions/regions.js'

/** Turns the places of one job into extents, resolving each region's name once. */
export class Places {
  /** An extent's memory is a position in this list. */
  readonly used: Region[] = []
  readonly #positions = new Map<string, number>()

  constructor(
    private readonly regions: Regions,
    private readonly elementBytes: number,
  ) {}

  /** For the members, so that a region made again under the same name is not taken for this one. */
  ids(): string[] {
    return this.used.map(({ id }) => id)
  }

  /** `path` names the place in errors; it is a function because a transfer has thousands. */
  extent({ region: name, offset = 0 }: Place, bytes: number, rank: number, path: () => string): Extent {
    let memory = this.#positions.get(name)
    if (memory === undefined) this.#positions.set(name, (memory = this.used.push(this.regions.get(name)) - 1))
    const { spec } = this.used[memory]!
    if (offset + bytes > spec.bytes) {
      const range = `${bytes} bytes at offset ${offset} on rank ${rank}`
      throw new HcomdError(
        'OUT_OF_RANGE',
        `${path()} is ${range}, but the region ${name} has ${spec.bytes} bytes`,
      )
    }
    if (offset % this.elementBytes !== 0) {
      throw invalid(
        `${path()} has offset ${offset}, which splits an element; use a multiple of ${this.elementBytes}`,
      )
    }
    if (bytes > 0 && !spec.ranks.includes(rank)) {
      const detail = `${path()} is needed on rank ${rank}, but the ranks of the region ${name} are ${spec.ranks.join(', ')}`
      throw new HcomdError('NOT_FOUND', detail)
    }
    return [memory, offset, bytes]
  }
}
