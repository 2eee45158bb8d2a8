import fc from 'fast-check'
import t from 'tap'
import { FusionPlanner } from '../../dist/src/services/collectives/fusion-planner.js'
import { findOverlap } from '../../dist/src/services/collectives/overlap.js'
import { segmentsOf } from '../../dist/src/services/groups/fusion.js'

const seeded = { seed: 7, numRuns: 400 }

t.test('cuts fall at the nearest cumulative size, and ties go earlier', async (t) => {
  t.strictSame(segmentsOf({ bySize: [50, 50] }, [10, 10, 10, 10]), [1, 3])
  t.strictSame(segmentsOf({ bySize: [50, 50] }, [10, 10, 10]), [0, 2])
  t.strictSame(segmentsOf({ bySize: [20, 30, 50] }, [19, 2, 28, 40, 11]), [0, 2, 4])
  t.strictSame(segmentsOf({ bySize: [1, 1, 98] }, [50, 50]), [0, 1], 'no segment is empty')
  t.strictSame(segmentsOf({}, Array(200).fill(1)), [192, 199], "the default is HCCL's")
})

t.test('indices are fitted to the tensors', async (t) => {
  t.strictSame(segmentsOf({ byIndex: [1, 9] }, [1, 1, 1, 1]), [1, 3])
  t.strictSame(segmentsOf({ byIndex: [1] }, [1, 1, 1, 1]), [1, 3])
  const byIndex = [0, 1, 2, 3, 4, 5, 6, 7]
  t.strictSame(segmentsOf({ byIndex }, Array(8).fill(1)), byIndex)
  t.throws(() => segmentsOf({ byIndex }, Array(9).fill(1)), {
    code: 'INVALID_REQUEST',
    message: /end byIndex with 8/,
  })
})

/** When the last allreduce ends, if one starts after each gradient that `isCut`. */
function simulate(gradients, { latencyMs, bytesPerSecond }, isCut) {
  let [computedMs, sentMs, waitingBytes] = [0, 0, 0]
  gradients.forEach(([bytes, ms], at) => {
    computedMs += ms
    waitingBytes += bytes
    if (!isCut(at)) return
    sentMs = Math.max(sentMs, computedMs) + latencyMs + (1000 * waitingBytes) / bytesPerSecond
    waitingBytes = 0
  })
  return sentMs
}

t.test('the planner ends as soon as the best of all cuts into at most 8 segments', async (t) => {
  const gradients = fc.array(fc.tuple(fc.nat(5000), fc.nat(8)), { minLength: 1, maxLength: 12, size: 'max' })
  const links = fc.record({
    latencyMs: fc.constantFrom(0, 0.1, 1, 6),
    bytesPerSecond: fc.constantFrom(2e5, 1e6, 1e7),
  })
  const property = fc.property(gradients, links, (gradients, link) => {
    const last = gradients.length - 1
    let bestMs = Infinity
    for (let cuts = 2 ** last; cuts < 2 ** (last + 1); cuts++) {
      if (cuts.toString(2).replaceAll('0', '').length > 8) continue
      bestMs = Math.min(
        bestMs,
        simulate(gradients, link, (at) => (cuts >> at) & 1),
      )
    }
    const planner = new FusionPlanner(
      gradients.map(([bytes]) => bytes),
      gradients.map(([, ms]) => ms),
      link,
    )
    const byIndex = planner.bestCuts()
    const times = [planner.predictMs(byIndex), simulate(gradients, link, (at) => byIndex.includes(at))]
    return byIndex.length <= 8 && byIndex.at(-1) === last && times.every((ms) => Math.abs(ms - bestMs) < 1e-9)
  })
  t.doesNotThrow(() => fc.assert(property, seeded))
})

t.test('an overlap is found exactly when a written byte is used twice', async (t) => {
  const accesses = fc.array(fc.record({ offset: fc.nat(60), bytes: fc.nat(12), writes: fc.boolean() }), {
    maxLength: 6,
  })
  const clash = (a, b) =>
    a !== b &&
    (a.writes || b.writes) &&
    Math.max(a.offset, b.offset) < Math.min(a.offset + a.bytes, b.offset + b.bytes)
  const property = fc.property(accesses, (accesses) => {
    const found = findOverlap([...accesses])
    return found ? clash(...found) : !accesses.some((a) => accesses.some((b) => clash(a, b)))
  })
  t.doesNotThrow(() => fc.assert(property, seeded))
})
