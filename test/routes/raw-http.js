// A client that writes bytes as it is told, for what no library would send.
import { once } from 'node:events'
import { connect } from 'node:net'
import { connect as connectTls } from 'node:tls'

export function requestOf(line, headers = {}, body = Buffer.alloc(0)) {
  const fields = Object.entries({ Host: 'localhost', 'Content-Length': body.length, ...headers })
  const lines = fields.filter(([, value]) => value !== undefined).map((field) => field.join(': '))
  return Buffer.concat([Buffer.from([`${line} HTTP/1.1`, ...lines, '\r\n'].join('\r\n')), body])
}

/** A socket with `replies(count)`, which gives the next ones as {status, head, body, direct}. */
export async function openRaw(t, url, ca) {
  const { hostname: host, port } = new URL(url)
  const socket = (ca ? connectTls : connect)({ host, port: Number(port), ca }).setNoDelay()
  t.teardown(() => socket.destroy())
  await once(socket, ca ? 'secureConnect' : 'connect')
  const arrived = []
  let unread = Buffer.alloc(0)
  socket.on('data', (chunk) => {
    unread = Buffer.concat([unread, chunk])
    for (let bodyAt; (bodyAt = unread.indexOf('\r\n\r\n') + 4) >= 4;) {
      const head = unread.toString('latin1', 0, bodyAt)
      const status = Number(head.slice(9, 12))
      if (status === 101) return void arrived.push({ status })
      const end = bodyAt + Number(/content-length: (\d+)/i.exec(head)?.[1] ?? 0)
      if (end > unread.length) return
      // Node spells this header with a capital.
      arrived.push({ status, head, body: unread.subarray(bodyAt, end), direct: head.includes('\ndate: ') })
      unread = unread.subarray(end)
    }
  })
  return Object.assign(socket, {
    async replies(count) {
      while (arrived.length < count) await once(socket, 'data', { signal: AbortSignal.timeout(30_000) })
      return arrived.splice(0, count)
    },
    async ask(request) {
      socket.write(request)
      return (await socket.replies(1))[0]
    },
  })
}
