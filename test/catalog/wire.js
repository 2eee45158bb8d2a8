// A control link that a test can cut: the higher rank dials this instead of the lower one.
import { once } from 'node:events'
import { connect, createServer } from 'node:net'

export class Wire {
  #sockets = new Set()
  #state = 'whole'
  #trigger

  static async to(t, rank) {
    const wire = new Wire()
    const server = createServer((near) => wire.#carry(near, new URL(rank.url).port)).unref()
    await once(server.listen(0, '127.0.0.1'), 'listening')
    wire.url = `http://127.0.0.1:${server.address().port}`
    t.teardown(() => wire.reject())
    return wire
  }

  /** As a firewall that answers with resets, which looks like the end of a process. */
  reject() {
    this.#state = 'rejecting'
    for (const socket of this.#sockets) socket.resetAndDestroy()
  }

  /** Goes silent from the first message of the lower rank that matches, and resolves then. */
  dropFrom(pattern) {
    return new Promise((resolve) => (this.#trigger = { pattern, resolve }))
  }

  mend() {
    if (this.#state === 'dropping') this.reject()
    this.#state = 'whole'
  }

  #carry(near, port) {
    if (this.#state !== 'whole') return near.resetAndDestroy()
    const far = connect(port, '127.0.0.1')
    far.on('data', (bytes) => {
      if (!this.#trigger?.pattern.test(bytes)) return
      this.#state = 'dropping'
      this.#trigger.resolve()
      this.#trigger = undefined
    })
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      this.#sockets.add(from.setNoDelay().on('error', () => {}))
      from.on('data', (bytes) => this.#state === 'whole' && to.write(bytes))
      from.on('close', () => {
        this.#sockets.delete(from)
        if (this.#state === 'whole') to.destroy()
      })
    }
  }
}
