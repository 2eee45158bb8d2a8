// Lookups at a fixed rate. They are pipelined, so a slow answer does not hold back those that would have met the same delay.
import { once } from 'node:events'
import { type Socket, connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { bytesOf } from '../src/contract/dtypes.js'
import { CONNECTIONS } from './load.js'
import { type BenchTable, ROW_BYTES, keysOf, randomRows } from './rows.js'

export const PACED_KEYS = 128
const PREPARED_REQUESTS = 4096

interface Sent {
  atMs: number
  lastRow: number
  counts: boolean
}

/** It reads into one buffer. New ones for each reply would have this process collect garbage, and count that as latency. */
function openLine({ hostname, port }: URL, latenciesMs: number[]): { socket: Socket; sent: Sent[] } {
  const sent: Sent[] = []
  const buffer = Buffer.alloc(1 << 20)
  let filled = 0
  const callback = (length: number): boolean => {
    let unread = buffer.subarray(0, filled + length)
    for (let headEnd; (headEnd = unread.indexOf('\r\n\r\n')) >= 0;) {
      if (unread.toString('latin1', 9, 12) !== '200') throw new Error(unread.toString('latin1', 0, 500))
      const end = headEnd + 4 + PACED_KEYS * ROW_BYTES
      if (unread.length < end) break
      const { atMs, lastRow, counts } = sent.shift()!
      if (unread.readFloatLE(end - ROW_BYTES) !== lastRow)
        throw new Error('a paced lookup got the wrong rows')
      if (counts) latenciesMs.push(performance.now() - atMs)
      unread = unread.subarray(end)
    }
    filled = unread.copy(buffer)
    return true
  }
  const onread = { buffer: () => buffer.subarray(filled), callback }
  return { socket: connect({ host: hostname, port: Number(port), noDelay: true, onread }), sent }
}

/** The latencies of those sent while `counts()`, until `work` ends. */
export function pacedLookups(url: string, table: BenchTable, perSecond: number) {
  const address = new URL(url)
  const head =
    `POST /v1/tables/${table.name}/lookup HTTP/1.1\r\nHost: ${address.host}\r\n` +
    `Content-Type: application/octet-stream\r\nContent-Length: ${PACED_KEYS * 8}\r\n\r\n`
  const requests = Array.from({ length: PREPARED_REQUESTS }, () => {
    const rows = randomRows(PACED_KEYS, table.rows)
    return { lastRow: rows.at(-1)!, bytes: Buffer.concat([Buffer.from(head), bytesOf(keysOf(table, rows))]) }
  })

  return async (work: Promise<unknown>, counts = () => true): Promise<number[]> => {
    const latenciesMs: number[] = []
    const lines = Array.from({ length: CONNECTIONS }, () => openLine(address, latenciesMs))
    await Promise.all(lines.map(({ socket }) => once(socket, 'connect')))
    let working = true
    const ended = work.finally(() => (working = false))
    for (let count = 0, startMs = performance.now(); working; await sleep(1)) {
      for (; count < ((performance.now() - startMs) / 1000) * perSecond; count++) {
        const { socket, sent } = lines[count % CONNECTIONS]!
        const { lastRow, bytes } = requests[count % PREPARED_REQUESTS]!
        sent.push({ atMs: performance.now(), lastRow, counts: counts() })
        socket.write(bytes)
      }
    }
    while (lines.some(({ sent }) => sent.length > 0)) await sleep(1)
    for (const { socket } of lines) socket.destroy()
    await ended
    return latenciesMs
  }
}
