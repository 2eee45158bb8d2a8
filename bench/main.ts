// npm run bench -- [SUITE...] [--only TEXT] [--rounds N] [--json FILE]
import { writeFileSync } from 'node:fs'
import { cpus, totalmem } from 'node:os'
import { parseArgs } from 'node:util'
import { Bench, type Suite } from './harness.js'

const suites: Record<string, () => Promise<{ suite: Suite }>> = {
  lookup: () => import('./lookup.js'),
  pooling: () => import('./pooling.js'),
  features: () => import('./features.js'),
  serving: () => import('./serving.js'),
  latency: () => import('./latency.js'),
  network: () => import('./network.js'),
  durability: () => import('./durability.js'),
  replicas: () => import('./replicas.js'),
  import: () => import('./import.js'),
  backup: () => import('./backup.js'),
  allreduce: () => import('./allreduce.js'),
  collectives: () => import('./collectives.js'),
  joins: () => import('./joins.js'),
  weights: () => import('./weights.js'),
  python: () => import('./from-python.js'),
  rights: () => import('./rights.js'),
  metrics: () => import('./metrics.js'),
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { only: { type: 'string' }, rounds: { type: 'string', default: '5' }, json: { type: 'string' } },
})
const unknown = positionals.find((name) => !Object.hasOwn(suites, name))
if (unknown !== undefined) {
  console.error(`There is no suite ${unknown}; there are ${Object.keys(suites).join(', ')}.`)
  process.exit(2)
}

const machine = `${cpus().length} x ${cpus()[0]!.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`
console.log(`${machine}. Medians, with the least and the most of the rounds.`)
const bench = new Bench(Number(values.rounds), values.only)
for (const name of positionals.length > 0 ? positionals : Object.keys(suites)) {
  console.log(`\n# ${name}`)
  try {
    await (await suites[name]!()).suite(bench)
  } catch (error) {
    console.error(error)
    process.exitCode = 1
  } finally {
    await bench.cleanUp()
  }
}
if (values.json) writeFileSync(values.json, JSON.stringify({ machine, results: bench.results }, null, 2))
process.exit()
