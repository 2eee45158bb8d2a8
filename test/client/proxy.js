import { once } from 'node:events'
import { connect, createServer } from 'node:net'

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
