// Lookups over one /v1/rpc socket, with as many in flight as the other loads have connections.
import { once } from 'node:events'
import { connect } from 'node:net'
import { WebSocket } from 'ws'
import { bytesOf } from '../src/contract/dtypes.js'
import { LENGTH_PREFIX_BYTES, encodeSafetensors } from '../src/contract/safetensors.js'
import { type Measure, ROUND_SECONDS } from './harness.js'
import { CONNECTIONS } from './load.js'
import { type BenchTable, ROW_BYTES, keysOf, randomRows } from './rows.js'

/** Requests per second. Every reply's length and last row are checked. */
export function rpcLookups(url: string, table: BenchTable, keys: number): Measure {
  const { hostname, port } = new URL(url)
  const requests = Array.from({ length: Math.ceil(table.rows / keys) }, (_, id) => {
    const rows = randomRows(keys, table.rows)
    const frame = encodeSafetensors(
      { keys: { dtype: 'U64', shape: [keys], data: bytesOf(keysOf(table, rows)) } },
      { request: JSON.stringify({ id, call: 'lookup', table: table.name }) },
    )
    return { frame, lastRow: rows.at(-1)! }
  })

  function isRight(reply: Buffer): boolean {
    const dataStart = LENGTH_PREFIX_BYTES + reply.readUInt32LE()
    if (reply.length !== dataStart + keys * ROW_BYTES) return false
    const id = /id\\":(\d+)/.exec(reply.toString('latin1', LENGTH_PREFIX_BYTES, dataStart))?.[1]
    return reply.readFloatLE(reply.length - ROW_BYTES) === requests[Number(id)]?.lastRow
  }

  let turn = 0
  return async () => {
    const stream = connect(Number(port), hostname)
    const socket = new WebSocket(`${url}/v1/rpc`, { createConnection: () => stream })
    await once(socket, 'open')
    const send = () => {
      // Requests that are ready together leave in one system call.
      if (!stream.writableCorked) {
        stream.cork()
        process.nextTick(() => stream.uncork())
      }
      socket.send(requests[turn++ % requests.length]!.frame)
    }
    const startMs = performance.now()
    return new Promise<number>((resolve, reject) => {
      let replies = 0
      socket.on('error', reject).on('close', () => reject(new Error('the rank closed the socket')))
      socket.on('message', (reply: Buffer) => {
        if (!isRight(reply)) return reject(new Error(`wrong reply: ${reply.toString('latin1', 0, 200)}`))
        replies++
        const seconds = (performance.now() - startMs) / 1000
        if (seconds < ROUND_SECONDS) send()
        else resolve(replies / seconds)
      })
      for (let sent = 0; sent < CONNECTIONS; sent++) send()
    }).finally(() => socket.terminate())
  }
}
