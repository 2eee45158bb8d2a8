// npm run simulate -- [RUNS] [FIRST_SEED]: runs the replication protocol in the simulator, and exits with 1 at a violation.
import { loadProtocol } from './simulator/bugs.js'
import { simulate } from './simulator/run.js'

const [runs = 100_000, firstSeed = 1] = process.argv.slice(2).map(Number)
const protocol = await loadProtocol()
const totals = { runs: 0, reads: 0, writes: 0, terms: 0, lostShards: 0, violations: 0 }
for (let seed = firstSeed; seed < firstSeed + runs; seed++) {
  const { violation, ...counts } = simulate(seed, protocol)
  if (violation) console.error(`seed ${seed}: ${violation}`)
  for (const name of Object.keys(totals))
    totals[name] += { runs: 1, violations: violation ? 1 : 0, ...counts }[name]
}
console.log(totals)
process.exitCode = totals.violations > 0 ? 1 : 0
