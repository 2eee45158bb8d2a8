// Retried `add` writes under kill -9. `node test/storage/crashes.js KILLS [SEED]` runs a long series.
import { readdirSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import fc from 'fast-check'
import { bytesOf, viewAs } from '../../dist/src/contract/dtypes.js'
import { startCluster } from '../support/cluster.js'
import { postTensors, rawKeys, tensor } from '../tables/forms.js'

// Wide rows, so that the journal fills and checkpoints come every few hundred writes.
const DIM = 2048
const ROWS = 1500
const BATCH = 40
const WRITERS = 3

function randomSource(seed) {
  const numbers = fc.sample(fc.infiniteStream(fc.noBias(fc.nat())), { seed, numRuns: 1 })[0]
  return (below) => numbers.next().value % below
}

function isCheckpointing({ dataDir }) {
  const isDraft = (name) => name.endsWith('.safetensors.tmp')
  return readdirSync(`${dataDir}/tables`).some((id) => readdirSync(`${dataDir}/tables/${id}`).some(isDraft))
}

export async function crashSeries(t, { kills, seed }) {
  const cluster = await startCluster(t, { limits: { journalSlackBytes: 16 * 2 ** 20 } })
  const tables = ['index', 'uint64'].map((keyType) => ({
    keyType,
    path: `/v1/tables/${keyType}`,
    sums: Array(ROWS).fill(0),
  }))
  for (const { keyType, path } of tables) {
    await cluster.ranks[0].must('PUT', path, {
      dim: DIM,
      keyType,
      rows: keyType === 'index' ? ROWS : undefined,
    })
  }
  const totals = { kills: 0, killsOfAll: 0, killsInCheckpoint: 0, writes: 0, retries: 0, wrongRows: 0 }
  const ones = { dtype: 'F32', shape: [BATCH, DIM], data: bytesOf(new Float32Array(BATCH * DIM).fill(1)) }
  let killing = true

  async function write(writer) {
    const random = randomSource(seed * 100 + writer + 1)
    for (let turn = 0; killing; turn++) {
      const { path, sums } = tables[random(tables.length)]
      const keys = Array.from({ length: BATCH }, () => random(ROWS))
      const send = () =>
        postTensors(
          cluster.ranks[random(cluster.size)],
          `${path}/write?mode=add`,
          { keys: tensor('U64', keys), vectors: ones },
          { 'idempotency-key': `${writer}.${turn}` },
        )
      for (let reply; (reply = await send().catch(() => undefined))?.status !== 200; totals.retries++) {
        if (reply && reply.status !== 503) throw new Error(JSON.stringify(reply.body))
        if (totals.failed) return
        await sleep(50)
      }
      for (const key of keys) sums[key]++
      totals.writes++
    }
  }

  async function kill() {
    const random = randomSource(seed)
    for (; totals.kills < kills; totals.kills++) {
      const victims = totals.kills % 3 === 2 ? cluster.ranks : [cluster.ranks[random(cluster.size)]]
      await sleep(100 + random(500))
      const patience = Date.now() + (totals.kills % 2) * 20_000
      while (Date.now() < patience && !isCheckpointing(victims[0])) await sleep(1)
      await sleep(random(4))
      await Promise.all(victims.map((rank) => rank.kill()))
      totals.killsOfAll += Number(victims.length > 1)
      totals.killsInCheckpoint += Number(victims.some(isCheckpointing))
      await Promise.all(victims.map((rank) => rank.start()))
    }
  }

  const writers = Array.from({ length: WRITERS }, (_, writer) => write(writer))
  await Promise.all([...writers, kill().then(() => (killing = false))]).catch((error) => {
    Object.assign(totals, { failed: true, kills })
    throw error
  })
  await cluster.kill()
  await cluster.start()
  for (const { path, sums } of tables) {
    const values = viewAs(
      Float32Array,
      await cluster.ranks[1].must('POST', `${path}/lookup?missing=zeros`, rawKeys([...sums.keys()])),
    )
    totals.wrongRows += sums.filter((sum, row) =>
      values.subarray(row * DIM, (row + 1) * DIM).some((value) => value !== sum),
    ).length
  }
  await cluster.kill()
  return totals
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [kills, seed = 1] = process.argv.slice(2).map(Number)
  const totals = await crashSeries({ teardown() {} }, { kills, seed })
  console.log(totals)
  process.exitCode = totals.wrongRows === 0 ? 0 : 1
}
