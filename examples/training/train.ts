// Trains model.ts with one worker process per rank. Start hcomd, then:
//
//   node dist/examples/training/train.js [URL] [STEPS]
//
// The embeddings end up in the table `training-example`.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { Client } from 'hcomd'
import { DIM, ROWS } from './model.js'

const [url = process.env.HCOMD_URL, steps = '200'] = process.argv.slice(2)
const client = new Client(url, { token: process.env.HCOMD_TOKEN })
// A new name keeps this run apart from the table and the joins of any other.
const table = client.table(`training-${Date.now()}`)
await table.create({ keyType: 'index', rows: ROWS, dim: DIM, durable: false })

const worker = fileURLToPath(new URL('worker.js', import.meta.url))
const { ranks } = await client.cluster()
const workers = ranks.map((rank) =>
  spawn(process.execPath, [worker, rank.url, table.name, steps], { stdio: 'inherit' }),
)
await Promise.all(workers.map((child) => once(child, 'exit')))

if (workers.every(({ exitCode }) => exitCode === 0)) {
  await table.rename('training-example', { replace: true })
} else {
  await table.drop()
  process.exitCode = 1
}
