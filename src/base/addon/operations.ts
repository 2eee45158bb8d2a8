// One rank's task in a job, for any engine. native/collectives/operation.h says what each field means.
import type { Op, Reduction, TransferType } from '../../contract/collectives.js'
import type { Dtype } from '../../contract/dtypes.js'
import type { Handle } from './load.js'

/** A Block, or memory on the device, whose handle wraps a `std::shared_ptr<Memory>`. */
export interface Memory {
  readonly handle: Handle<string>
}

/** `memory` is a position in the job's `memories`. */
export type Extent = [memory: number, offset: number, bytes: number]

export interface Operation {
  op: Op | TransferType
  dtype: Dtype
  reduction: Reduction
  members: readonly number[]
  self: number
  root: number
  input?: Extent
  output?: Extent
  count: number
  counts?: readonly number[]
  sends?: Extent[][]
  receives?: Extent[][]
  tensors?: Extent[]
  totalBytes: number
}

export interface Operations {
  /** One, or one per segment of a fused allreduce. */
  operations: readonly Operation[]
  /** Undefined in a plan, which describes memory that need not exist. */
  memories: readonly (Memory | undefined)[]
}

export interface EncodedOperations {
  operations: (Operation & { extents: Float64Array })[]
  memories: (Handle<string> | undefined)[]
}

/** A transfer has thousands of extents, so they cross as rows of numbers, each led by the number of its list. */
function rowsOf({ input, output, tensors = [], sends = [], receives = [] }: Operation): Float64Array {
  const rows: number[] = []
  const lists = [input ? [input] : [], output ? [output] : [], tensors, ...sends, ...receives]
  lists.forEach((extents, list) => {
    for (const [memory, offset, bytes] of extents) rows.push(list, memory, offset, bytes)
  })
  return new Float64Array(rows)
}

/** For `toOperations` in native/binding/operations.h. */
export function encodeOperations({ operations, memories }: Operations): EncodedOperations {
  return {
    operations: operations.map((operation) => ({ extents: rowsOf(operation), ...operation })),
    memories: memories.map((memory) => memory?.handle),
  }
}
