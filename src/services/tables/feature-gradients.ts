// The backward pass of a lookup of features.
import { Caller } from '../../base/caller.js'
import { type WantedMatrix, refuseOtherTensors } from './arrays.js'
import { type FeatureRequest, featureReadsOf, featureTensorNames, withValuePosition } from './features.js'
import { type GradientRead, type Gradients, stepSizesOf } from './gradients.js'
import type { LocalTable } from './local-table.js'
import type { Lookups } from './lookups.js'
import type { StepOptions } from './optimizers.js'
import { type TableRead, lookupOf, requireMissingFits } from './prepared-lookup.js'

export interface FeatureGradientRequest extends FeatureRequest, StepOptions {}

function matrixOf(reads: TableRead[]): WantedMatrix {
  const { pooling, table } = reads[0]!
  const total = (of: (read: TableRead) => number) => reads.reduce((sum, read) => sum + of(read), 0)
  if (!pooling)
    return {
      name: 'gradients',
      rows: { count: total(({ keys }) => keys.count), of: 'value' },
      dim: table.spec.dim,
    }
  const rows = { count: pooling.offsets.length - 1, of: 'sample' }
  return {
    name: 'gradients',
    rows,
    dim: total(({ table }) => table.spec.dim),
    dimOf: "the sum of the tables' dims",
  }
}

export class FeatureGradients {
  constructor(
    private readonly gradients: Gradients,
    private readonly lookups: Lookups,
  ) {}

  async apply(tables: LocalTable[], request: FeatureGradientRequest, key?: string): Promise<number> {
    const { missing } = request
    const reads = await featureReadsOf(tables, request)
    refuseOtherTensors(request, [...featureTensorNames(request), 'gradients'])
    requireMissingFits(reads, missing)
    stepSizesOf(reads, request)
    try {
      const mayLack = reads.some(({ table }) => table.spec.keyType !== 'index')
      const counted =
        mayLack && (missing === 'skip' || missing === 'error')
          ? await this.#withPresence(reads, missing)
          : reads
      return await this.gradients.apply(counted, request, matrixOf(reads), key)
    } catch (error) {
      throw withValuePosition(error, reads)
    }
  }

  /** Looks the keys up again, each table's in one bag, to see which are there. */
  async #withPresence(reads: TableRead[], missing: 'skip' | 'error'): Promise<GradientRead[]> {
    const inOneBag = reads.map((read) => ({
      ...read,
      pooling: { mode: 'sum' as const, offsets: Uint32Array.of(0, read.keys.count) },
    }))
    const result = await this.lookups.run(lookupOf(inOneBag, { caller: new Caller() }, { missing }))
    const counted = reads.map((read, at) => ({
      ...read,
      onlyPresent: true,
      counted: result.reads[at]!.found && new Uint8Array(result.reads[at]!.found),
    }))
    result.release()
    return counted
  }
}
