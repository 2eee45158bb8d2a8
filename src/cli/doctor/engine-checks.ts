// Every op with every dtype and reduction that the hccl engine claims, against the host engine. The values are small
// enough to be exact in any dtype, so that no difference is one of rounding.
import type { Capabilities } from '../../../schemas/engines.js'
import type { Client, CollectiveRequest } from '../../client/index.js'
import { type Op, opNames, type Reduction } from '../../contract/collectives.js'
import { type Dtype, dtypes } from '../../contract/dtypes.js'
import { casesFor, reductionCase, skipIfUnsupported } from './collective-checks.js'
import { type Report, requireSame, Skipped } from './report.js'

const LARGEST_VALUE = 100

function requestOf(size: number, op: Op, dtype: Dtype, reduce?: Reduction): CollectiveRequest {
  const { fields, inputs } = casesFor(size, dtypes[dtype].bytes)[op]
  const patterns = reduce && reductionCase(size, reduce).inputs
  const small = inputs?.map((values, rank) => {
    const pattern = patterns?.[rank]
    return (
      values && values.map((value, at) => (pattern ? pattern[at % pattern.length]! : value % LARGEST_VALUE))
    )
  })
  return { op, dtype, reduce, ...fields, inputs: small }
}

async function compare(client: Client, request: CollectiveRequest): Promise<void> {
  const { outputs: got } = await client.collective({ ...request, engine: 'hccl' }).catch(skipIfUnsupported)
  const { outputs: expected } = await client.collective({ ...request, engine: 'host' })
  expected!.forEach((values, rank) =>
    requireSame(`the output of rank ${rank}`, got?.[rank]?.map(Number) ?? [], values?.map(Number) ?? []),
  )
}

export async function checkAgainstHost(
  report: Report,
  client: Client,
  size: number,
  { ops }: Capabilities,
): Promise<void> {
  report.heading('Against the host engine')
  for (const op of opNames.filter((each) => each !== 'barrier')) {
    const { dtypes: all, reduce: byReduction } = ops[op]!
    const kinds = (byReduction ? Object.entries(byReduction) : [[undefined, all]]) as [
      Reduction | undefined,
      Dtype[],
    ][]
    await report.check(`${op} as on the host`, async () => {
      const failures: string[] = []
      for (const [reduce, each] of kinds) {
        for (const dtype of each) {
          await compare(client, requestOf(size, op, dtype, reduce)).catch((error: Error) => {
            if (error instanceof Skipped) throw error
            failures.push(`${dtype}${reduce ? ` with ${reduce}` : ''}: ${error.message}`)
          })
        }
      }
      if (failures.length > 0) throw new Error(failures.join('\n'))
      return byReduction
        ? `${kinds.flatMap(([, each]) => each).length} pairs of dtype and reduction`
        : `${all.length} dtypes`
    })
  }
}
