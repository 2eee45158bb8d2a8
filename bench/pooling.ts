// A pooled lookup over HTTP, one at a time, beside torch's embedding_bag in its own process.
import { fileURLToPath } from 'node:url'
import { Client } from '../src/client/index.js'
import { bytesOf } from '../src/contract/dtypes.js'
import { SAFETENSORS_TYPE, encodeSafetensors } from '../src/contract/safetensors.js'
import { startCluster } from './cluster.js'
import type { Suite } from './harness.js'
import { httpLoad } from './load.js'
import { ROWS } from './lookup.js'
import { type BenchTable, DIM, ROW_BYTES, keysOf, loadTable, randomRows } from './rows.js'

const BAGS = 128
const BAG_KEYS = 32
const KEYS = BAGS * BAG_KEYS
const TORCH_SCRIPT = fileURLToPath(new URL('../../bench/embedding_bag.py', import.meta.url))

export const suite: Suite = async (bench) => {
  const name = `pooled sum of ${BAGS} bags of ${BAG_KEYS}`
  if (!bench.wants(name)) return
  const [url] = (await startCluster(bench)).urls
  const client = new Client(url)
  const table: BenchTable = { name: 'rows', keyType: 'index', rows: ROWS }
  await loadTable(client, table)
  const offsets = Array.from({ length: BAGS + 1 }, (_, bag) => bag * BAG_KEYS)

  const load = httpLoad(bench, {
    url: `${url}/v1/tables/rows/lookup?pooling=sum`,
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
      // Low rows, whose sums float32 holds exactly.
      const rows = randomRows(BAG_KEYS, 100_000)
      const { vectors } = await client.table('rows').lookup(rows, { pooling: 'sum', offsets: [0, BAG_KEYS] })
      const first = rows.reduce((sum, row) => sum + row)
      if (!vectors.every((value, column) => value === first + column * BAG_KEYS))
        throw new Error('wrong pooled sum')
    },
  })
  await load()
  await bench.compare({
    name,
    unit: 'us',
    ours: async () => 1e6 / (await load()),
    peerName: 'torch embedding_bag',
    peer: async () =>
      Number(
        await bench.run(process.env.BENCH_PYTHON ?? 'python3', [TORCH_SCRIPT, ROWS, DIM, BAGS, BAG_KEYS]),
      ),
    bar: 3,
  })
}
