import { dtypes, type FloatDtype, type VectorDtype } from '../../contract/dtypes.js'
import { addon, type Eventually } from './load.js'

interface Functions {
  convertFloats(
    from: FloatDtype,
    input: Uint8Array,
    to: VectorDtype,
    output: Uint8Array,
  ): Eventually<number | undefined>
  firstNotBelow(floats: Uint8Array, bound: number): Eventually<number | undefined>
  formatJsonRows(dtype: VectorDtype, rows: Uint8Array, dim: number): Eventually<Buffer>
}

/** Rounds once, to nearest even. `overflow` makes the error for a finite value that `to` cannot hold. */
export async function convertFloats(
  from: FloatDtype,
  input: Uint8Array,
  to: VectorDtype,
  overflow: (position: number) => Error,
): Promise<Uint8Array> {
  if (from === to) return input
  const output = Buffer.allocUnsafeSlow((input.byteLength / dtypes[from].bytes) * dtypes[to].bytes)
  const position = await addon<Functions>().convertFloats(from, input, to, output)
  if (position !== undefined) throw overflow(position)
  return output
}

/** The position of the first float32 that is NaN, or whose magnitude is `bound` or more. */
export function firstNotBelow(floats: Uint8Array, bound: number): Eventually<number | undefined> {
  return addon<Functions>().firstNotBelow(floats, bound)
}

/** The text of a JSON array of rows. */
export function formatJsonRows(dtype: VectorDtype, rows: Uint8Array, dim: number): Eventually<Buffer> {
  return addon<Functions>().formatJsonRows(dtype, rows, dim)
}
