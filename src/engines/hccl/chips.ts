// What each chip's HCCL can do, and which call carries each op on it.
import type { Capabilities } from '../../../schemas/engines.js'
import type { HcclCall } from '../../base/addon/hccl.js'
import { type Op, opNames, type Reduction, reduces, transferTypes } from '../../contract/collectives.js'
import { type Dtype, dtypeNames } from '../../contract/dtypes.js'
import { type Seat, takesUnevenCalls } from './layouts.js'

export type Family = '910' | 'A2' | 'A3' | '310P' | 'unknown'

/** What decides whether a job may use HCCL's own call for its op. */
export interface Circumstances {
  family: Family
  op: Op
  dtype: Dtype
  reduction: Reduction
  seats: readonly Seat[]
  /** CANN's, by name. */
  symbols: Record<string, string | null>
}

export function familyOf(chip: string): Family {
  if (chip.startsWith('Ascend910_93')) return 'A3'
  // Without a digit, Ascend910B is of the first generation.
  if (/^Ascend910B\d/.test(chip)) return 'A2'
  if (/^Ascend910(Pro|Premium)?[AB]?$/.test(chip)) return '910'
  return chip.startsWith('Ascend310P') ? '310P' : 'unknown'
}

/** A2 and A3 can abort a stream, and several processes can run HCCL on one of them. */
export function isNewer(family: Family): boolean {
  return family === 'A2' || family === 'A3'
}

function reducible(family: Family, reduction: Reduction): Dtype[] {
  // Sums of float32, whatever the float.
  if (reduction === 'avg') return ['float16', 'bfloat16', 'float32']
  const newer = isNewer(family)
  const dtypes: Dtype[] = ['int8', 'int32', 'float16', 'float32']
  if (newer || family === '910') dtypes.push('int64')
  if (newer && reduction !== 'prod') dtypes.push('int16', 'bfloat16')
  if (family === '310P' && reduction === 'sum') dtypes.push('int16')
  return dtypeNames.filter((dtype) => dtypes.includes(dtype))
}

export function capabilitiesOf(chip: string): Capabilities {
  const family = familyOf(chip)
  const reductions = ['sum', 'prod', 'min', 'max', 'avg'] as const
  const reduce = Object.fromEntries(reductions.map((name) => [name, reducible(family, name)]))
  const reducing = {
    dtypes: dtypeNames.filter((dtype) => Object.values(reduce).flat().includes(dtype)),
    reduce,
  }
  const ops = [...opNames, ...transferTypes].map(
    (op) => [op, reduces(op) ? reducing : { dtypes: dtypeNames }] as const,
  )
  return { chip, ops: Object.fromEntries(ops), locations: ['host', 'device'], algorithms: [] }
}

function hasUnevenCall({ family, op, dtype, reduction, seats, symbols }: Circumstances): boolean {
  const onChip = takesUnevenCalls(family, seats)
  if (op === 'allgatherv') return onChip && Boolean(symbols.HcclAllGatherV)
  if (!onChip || !symbols.HcclReduceScatterV || reduction === 'prod') return false
  if (family === '310P')
    return reduction === 'avg' || (reduction === 'sum' && dtype !== 'int8' && dtype !== 'int32')
  return dtype !== 'int64'
}

/** An op that the chip lacks is composed: from HcclReduce or HcclAllReduce if it reduces, else HcclAlltoAllV. */
export function callFor(circumstances: Circumstances): HcclCall {
  const hasRooted = circumstances.family !== '310P' && circumstances.family !== 'unknown'
  const reduce = hasRooted ? 'HcclReduce' : 'HcclAllReduce'
  const ifRooted = (call: HcclCall): HcclCall => (hasRooted ? call : 'HcclAlltoAllV')
  const calls: Partial<Record<Op, HcclCall>> = {
    allreduce: 'HcclAllReduce',
    reduce,
    reducescatter: 'HcclReduceScatter',
    reducescatterv: hasUnevenCall(circumstances) ? 'HcclReduceScatterV' : reduce,
    broadcast: ifRooted('HcclBroadcast'),
    scatter: ifRooted('HcclScatter'),
    sendrecv: ifRooted('HcclSend'),
    allgather: 'HcclAllGather',
    allgatherv: hasUnevenCall(circumstances) ? 'HcclAllGatherV' : 'HcclAlltoAllV',
    alltoall: 'HcclAlltoAll',
    barrier: 'HcclBarrier',
  }
  return calls[circumstances.op] ?? 'HcclAlltoAllV'
}
