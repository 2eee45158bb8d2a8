// A table of each kind of row. test/fixtures/backup-1 was saved from these, so they must stay as they are.
export const ROWS = 30
export const DIM = 4

const common = { dim: DIM, dtype: 'float32', durable: true }
export const definitions = {
  adam: {
    ...common,
    keyType: 'uint64',
    optimizer: { type: 'adam', lr: 0.01, beta1: 0.8, beta2: 0.9, eps: 1e-6 },
    init: { type: 'normal', mean: 0, std: 0.5, seed: 7 },
    ttlMs: 10 ** 13,
  },
  adagrad: {
    ...common,
    keyType: 'index',
    rows: ROWS + 3,
    optimizer: { type: 'adagrad', lr: 0.1, eps: 1e-10, initialAccumulator: 0.5 },
    init: { type: 'uniform', low: -1, high: 1, seed: 1 },
  },
  rowwise: {
    ...common,
    keyType: 'string',
    optimizer: { type: 'rowwise-adagrad', lr: 0.5, eps: 1e-8 },
    maxRows: 1000,
  },
  bfloat16: { ...common, keyType: 'string', dtype: 'bfloat16', durable: false },
  float16: { ...common, keyType: 'uint64', dtype: 'float16', optimizer: { type: 'sgd', lr: 1 } },
  int8: { ...common, keyType: 'string', dtype: 'int8' },
  int4: { ...common, keyType: 'index', rows: ROWS, dtype: 'int4' },
  empty: { ...common, keyType: 'string' },
}
export const TRAINED = ['adam', 'adagrad', 'rowwise']
export const FILLED = Object.keys(definitions).filter((name) => name !== 'empty')

export const groups = {
  pair: { ranks: [0, 1], deterministic: true },
  last: { ranks: [2] },
}
export const FUSION = { byIndex: [2, 5] }

export function keysOf(name) {
  const keyOf = {
    index: (row) => row,
    uint64: (row) => 2n ** 64n - 1n - 1000n * BigInt(row),
    string: (row) => ['', 'a b', 'dög\n😀'][row] ?? `key ${row}`,
  }[definitions[name].keyType]
  return Array.from({ length: ROWS }, (_, row) => keyOf(row))
}

export function valuesOf(seed) {
  return Float32Array.from({ length: ROWS * DIM }, (_, at) => (((at + 1) * 37 * seed) % 101) / 7 - 5)
}

export async function train(client, step) {
  for (const name of TRAINED) {
    const options = { mode: 'gradient', step: name === 'adam' ? step : undefined }
    await client.table(name).write(keysOf(name), valuesOf(step + 1), options)
  }
}

export async function createSamples(client) {
  for (const [name, definition] of Object.entries(definitions)) await client.table(name).create(definition)
  for (const name of FILLED) await client.table(name).write(keysOf(name), valuesOf(1))
  await train(client, 1)
  for (const [name, group] of Object.entries(groups)) await client.request('PUT', `/v1/groups/${name}`, group)
  for (const name of ['pair', 'hccl_world_group'])
    await client.request('PUT', `/v1/groups/${name}/fusion`, FUSION)
}

/** By table, as lookups give them. */
export async function vectorsOf(client) {
  const read = async (name) => [name, [...(await client.table(name).lookup(keysOf(name))).vectors]]
  return Object.fromEntries(await Promise.all(FILLED.map(read)))
}
