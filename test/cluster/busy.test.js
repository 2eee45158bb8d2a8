import { createRequire } from 'node:module'
import t from 'tap'
import { startCluster, until } from '../support/cluster.js'
import { MAIN } from '../support/processes.js'

const SILENCE_MS = 2400
/** Holds up the event loop for longer than the silence limit, as soon as the rank has joined. */
const hold = `
  const { send } = WebSocket.prototype
  WebSocket.prototype.send = function (text) {
    if (String(text).includes('"name":"ready"')) {
      WebSocket.prototype.send = send
      setTimeout(() => {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${SILENCE_MS * 1.5})
        console.log('free again')
      }, 50)
    }
    return send.apply(this, arguments)
  }`
const preload = `import WebSocket from 'file://${createRequire(MAIN).resolve('ws')}'\n${hold}`

t.test('a rank that is busy just after it joins stays up', async (t) => {
  const cluster = await startCluster(t, { args: ['--silence-ms', SILENCE_MS] })
  const [first, second] = cluster.ranks
  await second.kill()
  await first.sees(1, 'down')
  const { output } = second.spawn({
    env: { NODE_OPTIONS: `--import "data:text/javascript,${encodeURIComponent(preload)}"` },
  })
  await until('the event loop to be free', () => output.stdout.includes('free again'))
  await cluster.allUp()
  t.notMatch(first.log, /silent for/)
  t.notMatch(second.log, /stalled/)
})
