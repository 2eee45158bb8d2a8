// Every op, dtype, reduction, form and algorithm against the reference.
import { dtypes } from './elements.js'
import { faultOf, inline, joined, onRegions } from './forms.js'
import { caseOf, ops } from './reference.js'

const reductions = ['sum', 'prod', 'min', 'max', 'avg', 'adasum']
const reducingOps = ops.filter((op) => op.includes('reduce'))
const phasedOps = [...reducingOps, 'broadcast', 'allgather', 'allgatherv']

export function supports(engine, { op, dtype, reduce = 'sum' }) {
  const support = engine.ops[op]
  return Boolean(
    support &&
    (op === 'barrier' || (support.reduce ? support.reduce[reduce] : support.dtypes)?.includes(dtype)),
  )
}

/** Collects faults, so that a grid is one assertion that lists them all. */
async function expectAllRight(t, { engine }, body) {
  const faults = []
  let ran = 0
  await body(async (testCase, run) => {
    const result = await run(testCase)
    const supported = supports(engine, testCase.request)
    const fault = supported
      ? faultOf(testCase, result)
      : result.error?.code !== 'UNSUPPORTED' && 'not refused as UNSUPPORTED'
    if (fault) faults.push(`${testCase.title}: ${fault}`)
    if (supported) ran++
    return result
  })
  t.strictSame(faults, [], `${ran} cases inside the capability table`)
  t.ok(ran > 0)
}

export async function gridTests(t, context) {
  const { cluster, groups, engine, regionPairs } = context
  const largest = groups.at(-1)
  let turn = 0
  const next = (list) => list[turn++ % list.length]
  const regions = (testCase) => onRegions(cluster, testCase, next(regionPairs))
  const forms = {
    regions,
    inline: (testCase) => inline(cluster, testCase),
    joined: (testCase) => joined(cluster, testCase),
  }
  /** Goes round the dtypes that the engine has for it. */
  let dtypeTurn = 0
  const dtypeFor = (fields) => {
    const known = dtypes.filter((dtype) => supports(engine, { ...fields, dtype }))
    return known[dtypeTurn++ % known.length] ?? 'float32'
  }

  for (const group of groups) {
    const size = group.ranks.length
    await t.test(`every op in every form on ${size} ranks`, (t) =>
      expectAllRight(t, context, async (check) => {
        for (const op of ops) {
          // None, one, fewer than the ranks, and one that no group size divides.
          for (const count of op === 'barrier' ? [0] : new Set([0, 1, size - 1, 1237])) {
            const testCase = caseOf(group, count, { op, dtype: dtypeFor({ op }) })
            for (const run of Object.values(forms)) await check(testCase, run)
          }
        }
      }),
    )

    await t.test(`every op across chunk boundaries on ${size} ranks`, (t) =>
      expectAllRight(t, context, async (check) => {
        for (const op of ops.filter((op) => op !== 'barrier')) {
          const dtype =
            ['float64', 'int64', 'float32'].find((dtype) => supports(engine, { op, dtype })) ?? 'float32'
          // The host engine cuts a vector into slices of 1 MiB, and a block into chunks of 1 MiB over the ranks.
          const whole = ['allreduce', 'reduce', 'broadcast', 'sendrecv'].includes(op)
          const count = Math.ceil(context.largeBytes / (dtype === 'float32' ? 4 : 8) / (whole ? 1 : size)) + 3
          await check(
            caseOf(group, count, { op, dtype }),
            op === 'allreduce' && size > 2 ? forms.joined : regions,
          )
        }
      }),
    )

    await t.test(`in place on ${size} ranks`, (t) =>
      expectAllRight(t, context, async (check) => {
        for (const op of ['allreduce', 'reduce', 'broadcast']) {
          await check(caseOf(group, 40_001, { op, dtype: 'float32' }), (each) =>
            onRegions(cluster, each, next(regionPairs), true),
          )
        }
      }),
    )

    if (engine.algorithms.length === 0) continue
    await t.test(`every algorithm on ${size} ranks`, (t) =>
      expectAllRight(t, context, async (check) => {
        for (const algorithm of engine.algorithms) {
          for (const op of phasedOps.filter((op) => algorithm !== 'pairwise' || !reducingOps.includes(op))) {
            const { job } = await check(
              caseOf(group, next([1, 1237, 300]), { op, dtype: dtypeFor({ op }), algorithm }),
              forms.inline,
            )
            if (job?.algorithm !== algorithm) t.fail(`${op} ran as ${job?.algorithm}, not ${algorithm}`)
          }
        }
      }),
    )
  }

  await t.test('every dtype with every reduction, or UNSUPPORTED outside the capability table', (t) =>
    expectAllRight(t, context, async (check) => {
      for (const dtype of dtypes) {
        for (const op of ['broadcast', 'alltoall'])
          await check(caseOf(largest, 67, { op, dtype }), forms.inline)
        for (const reduce of reductions) {
          for (const op of reducingOps)
            await check(caseOf(next(groups), 131, { op, dtype, reduce }), forms.inline)
          await check(caseOf(next(groups), 131, { op: 'allreduce', dtype, reduce }), regions)
        }
      }
    }),
  )
}
