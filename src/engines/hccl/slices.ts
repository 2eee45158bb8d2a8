import type { Extent } from '../../base/addon/operations.js'

/** A run of a list of extents. Only its first and last may be parts of the list's. */
export interface Slice {
  extents: Extent[]
  bytes: number
  /** Where it starts: the position in the list, and how far into that extent. */
  firstItem: number
  skippedBytes: number
}

/** Two lists with the same lengths are cut in the same places. */
export function slicesOf(extents: readonly Extent[], mostBytes: number): Slice[] {
  const slices: Slice[] = []
  extents.forEach(([memory, offset, bytes], item) => {
    for (let done = 0; done < bytes;) {
      let slice = slices.at(-1)
      if (!slice || slice.bytes === mostBytes) {
        slices.push((slice = { extents: [], bytes: 0, firstItem: item, skippedBytes: done }))
      }
      const taken = Math.min(bytes - done, mostBytes - slice.bytes)
      slice.extents.push([memory, offset + done, taken])
      slice.bytes += taken
      done += taken
    }
  })
  return slices
}
