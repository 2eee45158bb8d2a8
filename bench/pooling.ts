// A pooled lookup over HTTP, one at a time, beside torch's embedding_bag in its own process; and small rows beside float32.
import { fileURLToPath } from 'node:url'
import { Client } from '../src/client/index.js'
import { bytesOf } from '../src/contract/dtypes.js'
import { SAFETENSORS_TYPE, encodeSafetensors } from '../src/contract/safetensors.js'
import { startCluster } from './cluster.js'
import type { Bench, Measure, Suite } from './harness.js'
import { httpLoad } from './load.js'
import { ROWS } from './lookup.js'
import { PYTHON } from './python.js'
import { type BenchTable, DIM, ROW_BYTES, keysOf, loadTable, randomRows } from './rows.js'

const BAGS = 128
const BAG_KEYS = 32
const KEYS = BAGS * BAG_KEYS
const TORCH_SCRIPT = fileURLToPath(new URL('../../bench/embedding_bag.py', import.meta.url))

/** Gives a round's microseconds for one request. */
async function pooledLookups(
  bench: Bench,
  url: string,
  dtype: 'float32' | 'int8' | 'int4',
): Promise<Measure> {
  const client = new Client(url)
  const table: BenchTable = { name: dtype, keyType: 'index', rows: ROWS }
  await loadTable(client, table, { dtype, durable: false })
  const offsets = Array.from({ length: BAGS + 1 }, (_, bag) => bag * BAG_KEYS)
  const load = httpLoad(bench, {
    url: `${url}/v1/tables/${table.name}/lookup?pooling=sum`,
    contentType: SAFETENSORS_TYPE,
    connections: 1,
    bodies: Array.from({ length: Math.floor(ROWS / KEYS) }, () =>
      encodeSafetensors({
        keys: { dtype: 'U64', shape: [KEYS], data: bytesOf(keysOf(table, randomRows(KEYS, ROWS))) },
        offsets: { dtype: 'I32', shape: [BAGS + 1], data: bytesOf(new Int32Array(offsets)) },
      }),
    ),
    replyBytes: BAGS * ROW_BYTES,
    async check() {
      const keys = randomRows(BAG_KEYS, ROWS)
      const rows = (await client.table(table.name).lookup(keys)).vectors
      const { vectors } = await client
        .table(table.name)
        .lookup(keys, { pooling: 'sum', offsets: [0, BAG_KEYS] })
      const sumOf = (column: number) => keys.reduce((sum, _, at) => sum + rows[at * DIM + column]!, 0)
      if (!vectors.every((value, column) => Math.abs(value / sumOf(column) - 1) < 1e-5))
        throw new Error('wrong pooled sum')
    },
  })
  await load()
  return async () => 1e6 / (await load())
}

export const suite: Suite = async (bench) => {
  const name = `pooled sum of ${BAGS} bags of ${BAG_KEYS}`
  const [url] = (await startCluster(bench)).urls as [string]
  const float32 = await pooledLookups(bench, url, 'float32')
  await bench.compare({
    name: `${name}, float32`,
    unit: 'us',
    ours: float32,
    peerName: 'torch embedding_bag',
    peer: async () => Number(await bench.run(PYTHON, [TORCH_SCRIPT, ROWS, DIM, BAGS, BAG_KEYS])),
    bar: 2.5,
  })
  for (const dtype of ['int8', 'int4'] as const) {
    const ours = await pooledLookups(bench, url, dtype)
    await bench.compare({
      name: `${name}, ${dtype}`,
      unit: 'us',
      ours,
      peerName: 'float32',
      peer: float32,
      bar: 1,
    })
  }
}
