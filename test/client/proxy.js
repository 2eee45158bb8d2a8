import { once } from 'node:events'
import { createServer as createHttpServer, request } from 'node:http'
import { connect, createServer } from 'node:net'
import { buffer } from 'node:stream/consumers'

/**
 * A TCP proxy in front of a rank. `cut()` drops its connections. While `replies` is "lost" it drops one as soon as the
 * rank answers on it, and while it is "held" it passes nothing back.
 */
export async function startProxy(t, target) {
  const sockets = new Set()
  const proxy = {
    replies: 'passed',
    connections: 0,
    cut: () => sockets.forEach((socket) => socket.destroy()),
  }
  const server = createServer((near) => {
    proxy.connections++
    const far = connect(Number(new URL(target).port), '127.0.0.1')
    for (const [socket, other] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(socket)
      socket.on('error', () => {}).on('close', () => other.destroy())
    }
    near.pipe(far)
    far.on('data', (bytes) => {
      if (proxy.replies === 'lost') near.destroy()
      else if (proxy.replies === 'passed') near.write(bytes)
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => {
    server.close()
    proxy.cut()
  })
  return Object.assign(proxy, { url: `http://127.0.0.1:${server.address().port}` })
}

export function problem(status, code, fields) {
  const body = JSON.stringify({ status, title: code, code, detail: 'made up', retryable: false, ...fields })
  return { status, headers: { 'content-type': 'application/problem+json' }, body }
}

/**
 * An HTTP proxy; gives its URL. It replies with the {status, headers, body} of `answer(path, pass)`, where `pass()` gets
 * those from `target`. With `cut` as well, it drops the connection before the reply has ended.
 */
export async function startRelay(t, target, answer) {
  async function forward({ url, method, headers }, body) {
    const [reply] = await once(request(target + url, { method, headers, agent: false }).end(body), 'response')
    return { status: reply.statusCode, headers: reply.headers, body: await buffer(reply) }
  }
  const server = createHttpServer(async (asked, response) => {
    const sent = await buffer(asked)
    const { status, headers, body, cut } = await answer(asked.url.split('?')[0], () => forward(asked, sent))
    response.writeHead(status, headers)
    if (cut) response.write(body, () => response.destroy())
    else response.end(body)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close().closeAllConnections())
  return `http://127.0.0.1:${server.address().port}`
}
