// What durability costs: writes beside Redis with a sync on each, disk, and a restart beside reading the files.
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Client } from '../src/client/index.js'
import { SAFETENSORS_TYPE } from '../src/contract/safetensors.js'
import { startCluster } from './cluster.js'
import { measureDiskUse } from './disk-use.js'
import type { Bench, Measure, Suite } from './harness.js'
import { httpLoad, times } from './load.js'
import { compareStep, countDescriptors } from './many-tables.js'
import { Redis } from './redis.js'
import { type BenchTable, ROW_BYTES, checkLookup, loadTable, randomRows } from './rows.js'
import { writeBody } from './writes.js'

const BATCH_ROWS = 1024
const PREPARED_BATCHES = 512
/** Long enough for the checkpoint or rewrite that a round set off to end before the other side's round. */
const SETTLE_MS = 4000

export function writeBodies(table: BenchTable): Buffer[] {
  return Array.from({ length: PREPARED_BATCHES }, () => writeBody(table, randomRows(BATCH_ROWS, table.rows)))
}

/** Rows per second. */
export function writeLoad(bench: Bench, url: string, table: BenchTable): Measure {
  const client = new Client(url)
  const load = httpLoad(bench, {
    url: `${url}/v1/tables/${table.name}/write`,
    contentType: SAFETENSORS_TYPE,
    bodies: writeBodies(table),
    replyBytes: JSON.stringify({ written: BATCH_ROWS }).length,
    check: () => checkLookup(client, table, 128),
  })
  return times(BATCH_ROWS, () => sleep(SETTLE_MS).then(load))
}

async function compareWrites(bench: Bench, name: string): Promise<void> {
  const { urls } = await startCluster(bench)
  const client = new Client(urls[0])
  const table: BenchTable = { name: 'rows', keyType: 'uint64', rows: 1_000_000 }
  await loadTable(client, table)
  const redis = await Redis.start(bench, table.rows, ['--appendonly', 'yes', '--appendfsync', 'always'])
  const peer = redis.mset(BATCH_ROWS)
  await bench.compare({
    name,
    unit: 'rows/s',
    ours: writeLoad(bench, urls[0]!, table),
    peerName: 'Redis MSET, appendfsync always',
    peer: times(BATCH_ROWS, () => sleep(SETTLE_MS).then(peer)),
    bar: 3.7,
  })
}

async function compareRestart(bench: Bench, name: string): Promise<void> {
  const loaded = await startCluster(bench)
  const { dataDir } = loaded
  const table: BenchTable = { name: 'rows', keyType: 'index', rows: 2 ** 30 / ROW_BYTES }
  await loadTable(new Client(loaded.urls[0]), table)
  await sleep(4 * SETTLE_MS)
  await loaded.stop()
  const files = readdirSync(dataDir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))

  for (const cached of [false, true]) {
    const seconds = async (work: () => Promise<unknown>) => {
      for (const file of cached ? [] : files)
        await bench.run('dd', [`if=${file}`, 'iflag=nocache', 'count=0', 'status=none'])
      const started = performance.now()
      await work()
      return (performance.now() - started) / 1000
    }
    const read = () => bench.run('sh', ['-c', 'cat "$@" >/dev/null', 'sh', ...files])
    await bench.compare({
      name: `${name}, ${cached ? 'from the page cache' : 'from disk'}`,
      unit: 's',
      async ours() {
        let cluster = loaded
        const taken = await seconds(async () => (cluster = await startCluster(bench, { dataDir })))
        await checkLookup(new Client(cluster.urls[1]), table, 100_000)
        await cluster.stop()
        return taken
      },
      peerName: 'cat of its files',
      peer: () => seconds(read),
      bar: cached ? 6 : 3,
    })
  }
}

export const suite: Suite = async (bench) => {
  const cases: Record<string, (bench: Bench, name: string) => Promise<void>> = {
    'durable writes of 1024 rows': compareWrites,
    '26 durable writes of 128 rows at once, to 26 tables': compareStep,
    'disk under 8 writers of a 64 MiB table': (bench, name) => measureDiskUse(bench, name, 64),
    'disk under 8 writers of a 512 MiB table': (bench, name) => measureDiskUse(bench, name, 512),
    'descriptors with 1000 tables': countDescriptors,
    'restart with 1 GiB': compareRestart,
  }
  for (const [name, run] of Object.entries(cases)) {
    if (bench.wants(name)) await run(bench, name)
    await bench.cleanUp()
  }
}
