// A connection to a rank's /v1/rpc, which may break at any time.
import { WebSocket } from 'ws'
import { decodeSafetensors, encodeSafetensors } from '../../dist/src/contract/safetensors.js'

export class RpcSocket {
  closed = false
  #socket
  #settled
  #waiting = new Map()
  #lastId = 0

  constructor({ url, cluster }) {
    const headers = { authorization: `Bearer ${cluster.options.token}` }
    this.#socket = new WebSocket(`${url.replace('http', 'ws')}/v1/rpc`, { headers })
    this.#settled = new Promise((resolve) => this.#socket.on('open', resolve).on('close', resolve))
    this.#socket.on('error', () => {})
    this.#socket.on('close', () => {
      this.closed = true
      for (const answer of this.#waiting.values()) answer({})
    })
    this.#socket.on('message', (data, isBinary) => {
      const { tensors, metadata } = isBinary ? decodeSafetensors(data) : { metadata: { request: data } }
      const reply = JSON.parse(metadata.request)
      this.#waiting.get(reply.id)?.({ ...reply, tensors })
    })
  }

  /** Gives the reply, `{late: true}`, or `{}` if the connection has ended. */
  async call(message, tensors, timeoutMs) {
    const id = ++this.#lastId
    const request = JSON.stringify({ id, ...message })
    let timer
    const reply = await new Promise((answer) => {
      this.#waiting.set(id, answer)
      timer = setTimeout(answer, timeoutMs, { late: true })
      const frame = tensors ? encodeSafetensors(tensors, { request }) : request
      this.#settled.then(() => this.#socket.send(frame, (error) => error && answer({})))
    })
    clearTimeout(timer)
    this.#waiting.delete(id)
    return reply
  }
}
