// Writes prepared as bytes and sent on plain sockets, so that it is the server that is timed.
import { once } from 'node:events'
import { type Socket, connect } from 'node:net'
import { bytesOf } from '../src/contract/dtypes.js'
import { SAFETENSORS_TYPE, encodeSafetensors } from '../src/contract/safetensors.js'
import { type BenchTable, DIM, keysOf, vectorsOf } from './rows.js'

const DEADLINE_MS = 60_000

export interface PreparedWrite {
  request: Buffer
  replyBody: string
}

export function writeBody(table: BenchTable, rows: number[]): Buffer {
  return encodeSafetensors({
    keys: { dtype: 'U64', shape: [rows.length], data: bytesOf(keysOf(table, rows)) },
    vectors: { dtype: 'F32', shape: [rows.length, DIM], data: bytesOf(vectorsOf(rows)) },
  })
}

export function prepareWrite(url: string, table: BenchTable, rows: number[]): PreparedWrite {
  const body = writeBody(table, rows)
  const head = [
    `POST /v1/tables/${table.name}/write HTTP/1.1`,
    `Host: ${new URL(url).host}`,
    `Content-Type: ${SAFETENSORS_TYPE}`,
    `Content-Length: ${body.length}`,
  ]
  return {
    request: Buffer.concat([Buffer.from(`${head.join('\r\n')}\r\n\r\n`), body]),
    replyBody: JSON.stringify({ written: rows.length }),
  }
}

/** One connection, with one write at a time. */
export class Writer {
  readonly #replies: AsyncIterator<string, undefined>

  private constructor(private readonly socket: Socket) {
    socket.setEncoding('latin1').setTimeout(DEADLINE_MS, () => socket.destroy(new Error('a write timed out')))
    this.#replies = socket[Symbol.asyncIterator]() as AsyncIterator<string, undefined>
  }

  /** Opens `count` connections for as long as `work` takes. */
  static async during<T>(url: string, count: number, work: (writers: Writer[]) => Promise<T>): Promise<T> {
    const { hostname, port } = new URL(url)
    const sockets = Array.from({ length: count }, () =>
      connect({ host: hostname, port: +port, noDelay: true }),
    )
    try {
      await Promise.all(sockets.map((socket) => once(socket, 'connect')))
      return await work(sockets.map((socket) => new Writer(socket)))
    } finally {
      for (const socket of sockets) socket.destroy()
    }
  }

  /** Throws unless every row was acknowledged. */
  async send({ request, replyBody }: PreparedWrite): Promise<void> {
    this.socket.write(request)
    let reply = ''
    // Both a result and an error are one JSON object.
    while (!reply.endsWith('}')) {
      const { value } = await this.#replies.next()
      if (value === undefined) break
      reply += value
    }
    if (!reply.startsWith('HTTP/1.1 200') || !reply.endsWith(replyBody))
      throw new Error(`a write failed: ${reply || 'the connection closed'}`)
  }
}
