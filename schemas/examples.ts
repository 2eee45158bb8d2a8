// What /docs fills in, by operation. Run in this order, each works on a new cluster of two ranks.
export interface Example {
  params?: Record<string, string | number>
  query?: Record<string, string | number | boolean>
  header?: Record<string, string>
  body?: unknown
}

const [table, region, weights, group] = ['items', 'gradients', 'policy', 'pair'].map((name) => ({
  params: { name },
}))
const other = { params: { name: 'items-new' } }
const part = { params: { name: 'gradients', rank: 0 } }
const version = { params: { name: 'policy', version: 'latest' } }
const model = { params: { name: 'items', version: '1' } }
const keys = [1, 2]
const features = { tables: ['items'], values: keys, lengths: [2] }
const inference = { inputs: [{ name: 'KEYS', datatype: 'UINT64', shape: [2], data: keys }] }
const sum = { op: 'allreduce', dtype: 'float32' }
const place = (offset: number) => ({ region: 'gradients', offset })
const wait = { wait: true }

export const examples: Record<string, Example> = {
  putTable: { ...table, body: { dim: 2, keyType: 'uint64', optimizer: { type: 'sgd', lr: 0.1 } } },
  getTable: { ...table },
  patchTable: { ...table, body: { optimizer: { lr: 0.01 } } },
  writeRows: {
    ...table,
    body: {
      keys: [1, 2, 3],
      vectors: [
        [1, 2],
        [3, 4],
        [5, 6],
      ],
    },
  },
  lookUp: { ...table, body: { keys } },
  lookUpMany: { body: { lookups: [{ table: 'items', keys }] } },
  findNearest: { ...table, body: { vectors: [[1, 2]], k: 2 } },
  scanRows: { ...table, body: { limit: 100 } },
  deleteRows: { ...table, body: { keys: [3] } },
  lookUpFeatures: { body: features },
  applyFeatureGradients: { body: { ...features, gradients: [[0.5, 0.5]] } },
  getModel: { ...table },
  getModelConfig: { ...table },
  getModelReadiness: { ...table },
  infer: { ...table, body: inference },
  getModelVersion: model,
  getModelConfigVersion: model,
  getModelReadinessVersion: model,
  inferVersion: { ...model, body: inference },
  takeSnapshot: { body: { tables: ['items'] } },
  loadRows: { ...table },
  discardLost: { ...table },
  renameTable: { ...table, body: { to: other.params.name } },
  swapTables: {
    header: { 'idempotency-key': 'first-swap' },
    body: { pairs: [['items', other.params.name]] },
  },
  renameTables: { body: { pairs: [[other.params.name, 'items']], replace: true } },
  dropTable: { ...table },

  putRegion: { ...region, body: { bytes: 1024, attachable: true } },
  getRegion: { ...region },
  writeRegion: part,
  readRegion: part,
  attachRegion: { ...region },
  resetRegion: { ...region },
  resetRegionPart: part,
  startTransfer: {
    query: wait,
    body: {
      type: 'read',
      rank: 0,
      items: [{ remoteRank: 1, remote: place(0), local: place(512), length: 512 }],
    },
  },
  dropRegion: { ...region },

  putWeights: { ...weights, body: { keep: 2 } },
  publishWeights: { ...weights, query: wait, body: { from: 1 } },
  getWeights: { ...weights },
  readWeights: version,
  attachWeights: version,
  dropWeights: { ...weights },

  putGroup: { ...group, body: { ranks: [0, 1] } },
  getGroup: { ...group },
  putFusion: { ...group, body: { bySize: [50, 50] } },
  getFusion: { ...group },
  dropGroup: { ...group },
  startCollective: {
    query: wait,
    body: {
      ...sum,
      inputs: [
        [1, 2],
        [10, 20],
      ],
    },
  },
  planCollective: { body: { ...sum, count: 1024 } },
  planFusion: { body: { gradientBytes: [4096, 65_536, 1_048_576] } },
  joinCollective: { params: { key: 'step' }, query: { op: 'barrier', round: 1 } },
  sendMessage: { query: { to: 0 } },
  probeMessage: { body: { timeoutMs: 1000 } },
  receiveMessage: { body: { timeoutMs: 1000 } },
}
