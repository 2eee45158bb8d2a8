import t from 'tap'
import { bugs, loadProtocol } from './simulator/bugs.js'
import { violationIn } from './simulator/checker.js'
import { simulate } from './simulator/run.js'

const RUNS = 400

t.test(`${RUNS} runs of faults leave every history linearizable, and heal`, async (t) => {
  const protocol = await loadProtocol()
  const results = Array.from({ length: RUNS }, (_, seed) => ({ seed, ...simulate(seed, protocol) }))
  t.same(
    results.filter(({ violation }) => violation),
    [],
  )
  const sumOf = (name) => results.reduce((sum, result) => sum + result[name], 0)
  t.ok(
    sumOf('writes') > 10 * RUNS && sumOf('reads') > 10 * RUNS && sumOf('terms') > 3 * RUNS,
    'much happened',
  )
  t.same(simulate(7, protocol), simulate(7, protocol), 'a seed decides the run')
})

for (const [name, { edits, ...options }] of Object.entries(bugs)) {
  t.test(`the checker catches ${name}`, async (t) => {
    const protocol = await loadProtocol(edits)
    let seed = 0
    const isCaught = ({ violation, stuck }) => violation && !stuck
    while (seed < 3000 && !isCaught(simulate(seed, protocol, options))) seed++
    t.ok(seed < 3000, `at seed ${seed}: ${simulate(seed, protocol, options).violation}`)
  })
}

t.test('the checker knows each kind of wrong history', async (t) => {
  const write = (id, start, end, outcome = 'landed') => ({ id, start, end, outcome })
  const read = (row, start, end) => ({ row, start, end })
  t.equal(
    violationIn(
      [write('a', 0, 5), read([], 1, 6), read(['a'], 2, 3), write('b', 0, undefined, 'unknown')],
      ['a'],
    ),
    undefined,
  )
  t.match(violationIn([write('a', 0, 1), read([], 2, 3)], ['a']), /comes after/)
  t.match(violationIn([write('a', 2, 3), read(['a'], 0, 1)], ['a']), /comes after/)
  t.match(violationIn([write('a', 0, 9), read(['a'], 1, 2), read([], 3, 4)], ['a']), /comes after/)
  t.match(violationIn([write('a', 0, 1), write('b', 2, 3)], ['b', 'a']), /comes after/)
  t.match(violationIn([write('a', 0, 1)], []), /lost/)
  t.match(violationIn([write('a', 0, 1)], ['a', 'a']), /twice/)
  t.match(violationIn([write('a', 0, undefined, 'none')], ['a']), /refused/)
  t.match(violationIn([write('a', 0, 1), read(['b'], 0, 1)], ['a']), /does not lead/)
  t.match(violationIn([], ['a']), /nobody/)
})
