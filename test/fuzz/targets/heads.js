// What the shortcut takes for a repeat, Node's parser reads as the same head, with the same body.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { Duplex } from 'node:stream'
import { buffer } from 'node:stream/consumers'
import { KnownHead } from '../../../dist/routes/http/known-head.js'
import { mutateBytes, pick } from '../mutate.js'

const REQUESTS = [
  'POST /v1/tables/t/lookup HTTP/1.1\r\nHost: a\r\nContent-Length: 16\r\n\r\n0123456789abcdef and the next',
  'POST /l?missing=zeros HTTP/1.1\r\ncontent-length: 008\r\nhost: a\r\nx: 1\r\nx: é\r\n\r\n0123456789',
  `POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\nAccept: \r\n\r\n${'9'.repeat(1000)}`,
]

export async function heads() {
  // What follows a request is not one.
  const server = createServer().on('clientError', () => {})
  const parse = async (bytes) => {
    const socket = new Duplex({ read() {}, write: (chunk, encoding, done) => done() })
    server.emit('connection', socket)
    socket.push(bytes)
    const [request] = await once(server, 'request', { signal: AbortSignal.timeout(5000) })
    const body = await buffer(request)
    socket.destroy()
    return { request, body, head: { url: request.url, ...request.headers, 'content-length': 'any' } }
  }
  const known = []
  for (const text of REQUESTS) known.push({ text, ...(await parse(Buffer.from(text))) })

  return async (random, show) => {
    const { text, request, head } = pick(random, known)
    const bytes = show(mutateBytes(random, text))
    const [start, end] = KnownHead.of(request).find(bytes, 0) ?? []
    if (!end) return false
    const read = await parse(bytes.subarray(0, end))
    assert.deepEqual([read.head, read.body], [head, bytes.subarray(start, end)])
    return true
  }
}
