// One kind of overload, in a process of its own: `node loads.js KIND URL SECONDS`. It prints what it was answered.
import { once } from 'node:events'
import { request } from 'node:http'
import { connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { SAFETENSORS_TYPE, encodeSafetensors } from '../../dist/src/contract/safetensors.js'

const MiB = 2 ** 20
const RAW_TYPE = 'application/octet-stream'
const [kind, url, seconds] = process.argv.slice(2)
const endsAt = performance.now() + seconds * 1000
/** By status, or by how the request ended without one. A wait runs from before the connection is made. */
const answers = {}

function note(status, waitedMs = 0) {
  const { count = 0, longestMs = 0 } = answers[status] ?? {}
  answers[status] = { count: count + 1, longestMs: Math.max(longestMs, Math.round(waitedMs)) }
}

async function post(path, type, body, signal) {
  const sending = request(`${url}${path}`, {
    method: 'POST',
    headers: { 'content-type': type },
    agent: false,
    signal,
  })
  const startedAt = performance.now()
  sending.on('error', () => {}).end(body)
  try {
    const [reply] = await once(sending, 'response')
    note(reply.statusCode, performance.now() - startedAt)
    await once(reply.resume(), 'end')
    sending.destroy()
    if (reply.statusCode >= 400) await sleep(1000)
  } catch (error) {
    note(error.name === 'AbortError' ? 'left' : error.code)
  }
}

function repeat(clients, once) {
  const client = async (_, number) => {
    while (performance.now() < endsAt) await once(number)
  }
  return Promise.all(Array.from({ length: clients }, client))
}

/** Rank 0 owns the even keys of an index table, and rank 1 the odd ones. */
function keys(count, first = 0) {
  const data = Buffer.from(new BigUint64Array(count).map((_, i) => BigInt(first + 2 * (i % 500))).buffer)
  return { dtype: 'U64', shape: [count], data }
}

function pooled(count) {
  const offsets = { dtype: 'I32', shape: [2], data: Buffer.from(Int32Array.of(0, count).buffer) }
  return encodeSafetensors({ keys: keys(count), offsets })
}

export const loads = {
  'JSON of 64 MiB, nested or all arrays'() {
    const room = 64 * MiB - 100
    const bodies = [
      `{"keys":[12345678901234567],"vectors":[[0]${',[0]'.repeat(room / 4)}]}`,
      '['.repeat(room),
    ].map((text) => Buffer.from(text))
    return repeat(2, (number) => post('/v1/tables/rows/write', 'application/json', bodies[number]))
  },

  async 'pipelined lookups of 3.75 MiB, never read'() {
    const { data } = keys(960)
    const head = `POST /v1/tables/rows/lookup HTTP/1.1\r\nHost: localhost\r\nContent-Type: ${RAW_TYPE}\r\nContent-Length: ${data.length}\r\n\r\n`
    const requests = Buffer.concat(Array(500).fill(Buffer.concat([Buffer.from(head), data])))
    for (let connections = 0; connections < 12; connections++)
      connect(new URL(url).port, '127.0.0.1')
        .on('error', ({ code }) => note(code))
        .write(requests)
    await sleep(seconds * 1000)
  },

  'writes of 32 MiB to a slow owner'() {
    const vectors = { dtype: 'F32', shape: [8192, 1024], data: Buffer.alloc(32 * MiB) }
    const body = encodeSafetensors({ keys: keys(8192, 1), vectors })
    return repeat(35, () => post('/v1/tables/rows/write', SAFETENSORS_TYPE, body))
  },

  'pooled lookups of 1M keys at dim 65,536, abandoned'() {
    const body = pooled(2 ** 20)
    return repeat(4, () =>
      post('/v1/tables/wide/lookup?pooling=sum', SAFETENSORS_TYPE, body, AbortSignal.timeout(2000)),
    )
  },

  'pooled lookups of 600,000 keys beside a writer'() {
    const body = pooled(600_000)
    const write = JSON.stringify({ keys: [0], vectors: [Array(1024).fill(0)] })
    return Promise.all([
      repeat(1, () => post('/v1/tables/rows/lookup?pooling=sum', SAFETENSORS_TYPE, body)),
      repeat(1, () => post('/v1/tables/rows/write', 'application/json', write).then(() => sleep(20))),
    ])
  },

  'messages for the 1,000 watchers'() {
    return repeat(1, async () => {
      await post('/v1/messages?to=0', RAW_TYPE, 'hello')
      await post('/v1/messages/receive', 'application/json', '{"timeoutMs": 0}')
      await sleep(50)
    })
  },

  'small lookups'() {
    return repeat(1, () => post('/v1/tables/rows/lookup', RAW_TYPE, keys(16).data).then(() => sleep(20)))
  },
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  await loads[kind]()
  process.stdout.write(JSON.stringify(answers), () => process.exit(0))
}
