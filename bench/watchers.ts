// node watchers.js URL COUNT MS: watchers of /v1/events, and messages that give them 600 events a second. It prints a
// line when those begin, and fails unless every watcher gets them all. A process of its own keeps it out of the timing.
import { once } from 'node:events'
import { get } from 'node:http'
import type { Socket } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { Pool } from 'undici'

const MESSAGES_PER_SECOND = 200
const CATCH_UP_MS = 10_000
const [url, count, durationMs] = process.argv.slice(2) as [string, string, string]
const headers = {
  connection: 'upgrade',
  upgrade: 'websocket',
  'sec-websocket-version': '13',
  'sec-websocket-key': Buffer.alloc(16).toString('base64'),
}

// They only count bytes: parsing every frame would take more of the machine than the rank does.
const sockets: Socket[] = []
while (sockets.length < Number(count)) {
  const [, socket] = (await once(get(`${url}/v1/events`, { headers }), 'upgrade')) as [unknown, Socket]
  sockets.push(socket.resume())
}
const bytesAtStart = sockets[0]!.bytesRead
console.log('watching')

const rank = new Pool(url)
async function post(path: string, type: string, body: string): Promise<void> {
  const reply = await rank.request({ method: 'POST', path, headers: { 'content-type': type }, body })
  const text = await reply.body.text()
  if (reply.statusCode >= 300) throw new Error(text)
}

const messages = (MESSAGES_PER_SECOND * Number(durationMs)) / 1000
for (let sent = 0, startMs = performance.now(); sent < messages; sent++) {
  await sleep(Math.max(0, startMs + (1000 * sent) / MESSAGES_PER_SECOND - performance.now()))
  await post('/v1/messages?to=0', 'text/plain', 'x')
  await post('/v1/messages/receive', 'application/json', '{}')
}

// Three events a message, of over 100 bytes each.
const leastBytes = bytesAtStart + 300 * messages
const isLevel = ({ bytesRead, destroyed }: Socket) =>
  !destroyed && bytesRead > leastBytes && bytesRead === sockets[0]!.bytesRead
for (const deadline = performance.now() + CATCH_UP_MS; performance.now() < deadline; await sleep(20)) {
  if (sockets.every(isLevel)) process.exit(0)
}
process.exit(1)
