import { viewAs } from '../../contract/dtypes.js'
import { limits } from '../../contract/limits.js'
import { addon } from './load.js'
import type { Keys } from './layout.js'

export type OffsetDtype = 'int32' | 'uint32' | 'int64' | 'uint64'

interface Functions {
  widenKeys(int32s: Uint8Array): Buffer
  readOffsets(name: string, dtype: OffsetDtype, values: Uint8Array): Buffer
  packStringKeys(offsets: Uint32Array, text: Uint8Array, mostKeyBytes: number): Buffer
}

export function widenKeys(int32s: Uint8Array): Buffer {
  return addon<Functions>().widenKeys(int32s)
}

export function readOffsets(name: string, dtype: OffsetDtype, values: Uint8Array): Uint32Array {
  return viewAs(Uint32Array, addon<Functions>().readOffsets(name, dtype, values))
}

/** `offsets` has where each key starts in `text`, and last its length. */
export function packStringKeys(offsets: Uint32Array, text: Uint8Array): Keys {
  const bytes = addon<Functions>().packStringKeys(offsets, text, limits.stringKeyBytes)
  return { count: offsets.length - 1, bytes }
}
