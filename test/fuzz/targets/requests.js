// What a running rank parses: tensors, stored rows, weights, Range headers, /v1/rpc frames and attach tickets.
// Each gets an answer that lays no fault on the rank, which goes on serving.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { connect } from 'node:net'
import { WebSocket } from 'ws'
import { decodeSafetensors, encodeSafetensors } from '../../../dist/src/contract/safetensors.js'
import { pagePath } from '../../backup/stored.js'
import { encode } from '../../conformance/elements.js'
import { startCluster } from '../../support/cluster.js'
import { tempDir } from '../../support/processes.js'
import { AS_FILE, fileOf, versionsPath } from '../../weights/files.js'
import { mutateBytes, mutateJson, mutateSafetensors, pick } from '../mutate.js'

const VERSIONS = versionsPath('w')
const WEIGHTS = fileOf(1, 100)
const TABLES = {
  words: { dim: 2, keyType: 'string', ttlMs: 3_600_000, optimizer: { type: 'adagrad', lr: 1 } },
  small: { dim: 2, keyType: 'uint64', dtype: 'int4' },
}
const CODES = { int32: 'I32', int64: 'I64', uint8: 'U8', float32: 'F32' }
const tensor = (dtype, values, shape = [values.length]) => ({
  dtype: CODES[dtype],
  shape,
  data: encode(dtype, values),
})
const words = { keyOffsets: tensor('int64', [0, 1, 3]), keyBytes: tensor('uint8', [...Buffer.from('aé')]) }
const keys = tensor('int64', [1, 2])
const vectors = tensor('float32', [1, 2, 3, 4], [2, 2])
const lengths = tensor('int32', [1, 1])
const JSON_BODIES = [
  [
    '/v1/tables/words/write',
    {
      keys: ['a', 'é'],
      vectors: [
        [1, 2],
        [3, 4],
      ],
      mode: 'add',
    },
  ],
  [
    '/v1/tables/small/write',
    {
      keys: [1, '2'],
      vectors: [
        [1, 2],
        [3, 4],
      ],
    },
  ],
  ['/v1/tables/small/nearest', { keys: [1], k: 2, metric: 'l2' }],
  [
    '/v1/features/lookup',
    { tables: ['small', 'words'], values: [1, 2, 'a'], lengths: [2, 1], weights: [1, 2, 3] },
  ],
]
const TENSOR_BODIES = [
  ['/v1/tables/words/write?mode=gradient', { ...words, vectors }],
  [
    '/v1/tables/small/lookup?pooling=sum&missing=skip',
    { keys, offsets: tensor('int32', [0, 1, 2]), weights: tensor('float32', [1, 2]) },
  ],
  ['/v1/tables/small/nearest', { vectors }],
  ['/v1/features/lookup?tables=small&missing=zeros', { values: keys, lengths }],
  ['/v1/features/gradient?tables=words&missing=zeros', { ...words, lengths, gradients: vectors }],
]
const JOB = { op: 'allreduce', dtype: 'int64', inputs: [[1], [2]], timeoutMs: 5000 }
const TEXT_FRAMES = [
  { id: 1, call: 'lookup', table: 'small', body: { keys: [1, 2] } },
  { id: 'a', call: 'collective', body: JOB, idempotencyKey: 'k' },
]
const BINARY_FRAME = encodeSafetensors({ keys }, { request: JSON.stringify({ ...TEXT_FRAMES[0], body: {} }) })

/** Gives true if there is no problem. */
function judge(problem) {
  assert.ok(
    !problem || problem.status < 500 || ['OUT_OF_MEMORY', 'TIMEOUT'].includes(problem.code),
    JSON.stringify(problem),
  )
  return !problem
}

const judgeReply = ({ status, body }) => judge(status >= 300 && { status, ...body })

/** Gives each table's pages, with the path that loads them. */
async function fill(rank) {
  for (const [name, definition] of Object.entries(TABLES))
    await rank.must('PUT', `/v1/tables/${name}`, definition)
  for (const [path, body] of JSON_BODIES) await rank.must('POST', path, body)
  for (const [path, tensors] of TENSOR_BODIES)
    await rank.must('POST', path, encodeSafetensors(tensors), AS_FILE)
  await rank.must('PUT', '/v1/regions/r', { bytes: 4096, attachable: true })
  for (const name of ['w', 'fuzzed']) await rank.must('PUT', `/v1/weights/${name}`, { durable: false })
  await rank.must('POST', `${VERSIONS}?wait=true`, WEIGHTS, AS_FILE)
  const pages = []
  for (const name of Object.keys(TABLES)) {
    const snapshot = await rank.must('POST', '/v1/snapshots', { tables: [name] })
    const holder = snapshot.ranks.find(({ rowCount }) => rowCount > 0)
    pages.push([`/v1/tables/${name}/load`, await rank.must('GET', pagePath(snapshot, holder.rank, 0))])
  }
  return pages
}

export async function requests(t) {
  const { ranks } = await startCluster(t, { args: ['--socket-dir', tempDir(), '--memory-limit', '256MiB'] })
  const [rank] = ranks
  const files = [
    ...(await fill(rank)),
    ...TENSOR_BODIES.map(([path, tensors]) => [path, encodeSafetensors(tensors)]),
    [`${versionsPath('fuzzed')}?wait=true`, WEIGHTS],
  ]
  let socket

  async function json(random, show) {
    const [path, body] = pick(random, JSON_BODIES)
    return judgeReply(
      await rank.post(path, show(mutateJson(random, body)), { 'content-type': 'application/json' }),
    )
  }

  async function tensors(random, show) {
    const [path, file] = pick(random, files)
    return judgeReply(await rank.post(path, show(mutateSafetensors(random, file)), AS_FILE))
  }

  async function range(random, show) {
    const text = mutateBytes(
      random,
      pick(random, ['bytes=10-99', 'bytes=-20', 'bytes=150-', 'bytes=0-1,5-6']),
    )
    const header = show(text.toString('latin1', 0, 1000).replaceAll(/[^ -~]/g, ''))
    const { status, headers, bytes } = await rank.get(`${VERSIONS}/1`, { range: header })
    if (status === 416) return false
    const [, first, last] = status === 206 ? /(\d+)-(\d+)/.exec(headers['content-range']) : [0, 0, Infinity]
    assert.ok(
      bytes.length > 0 && bytes.equals(WEIGHTS.subarray(Number(first), Number(last) + 1)),
      `status ${status}`,
    )
    return status === 206
  }

  async function frame(random, show) {
    if (!socket) await once((socket = new WebSocket(`${rank.url.replace('http', 'ws')}/v1/rpc`)), 'open')
    const binary = random(2) === 0
    // As text, it is made valid UTF-8, without which the WebSocket itself ends.
    const text = () => mutateJson(random, pick(random, TEXT_FRAMES)).toString()
    socket.send(show(binary ? mutateSafetensors(random, BINARY_FRAME) : text()))
    const [data, isBinary] = await once(socket, 'message')
    return judge(JSON.parse(isBinary ? decodeSafetensors(data).metadata.request : data).error)
  }

  async function ticket(random, show) {
    const issued = await rank.must('POST', '/v1/regions/r/attach')
    const redeem = async (line) => {
      const pin = connect(issued.socket).on('error', () => {})
      const answer = new Promise((resolve) =>
        pin
          .end(line)
          .once('data', resolve)
          .once('close', () => resolve()),
      )
      const reply = await answer.finally(() => pin.destroy())
      return reply ? judge(JSON.parse(reply).error) : false
    }
    const line = show(mutateBytes(random, `${issued.ticket}\n`))
    const taken = await redeem(line)
    assert.ok(!taken || line.includes(issued.ticket), 'a wrong ticket was taken')
    // Unused tickets are limited.
    assert.equal(await redeem(`${issued.ticket}\n`), !taken, 'the right ticket works once')
    return taken
  }

  return async (random, show) => {
    const attempt = pick(random, [json, tensors, tensors, tensors, range, frame, ticket])
    try {
      return await attempt(random, show)
    } finally {
      for (const { process, log } of ranks)
        assert.equal(process.exitCode ?? process.signalCode, null, log.slice(-1000))
    }
  }
}
