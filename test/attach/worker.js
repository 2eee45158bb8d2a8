// A worker process on the ranks' machine; worker.py has its commands.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { ROOT, cleanEnv } from '../support/processes.js'

/** `options` are those of `spawn`. */
export function startWorker(t, options) {
  const child = spawn('python3', [join(ROOT, 'test/attach/worker.py')], {
    stdio: ['pipe', 'pipe', 'inherit'],
    env: cleanEnv(),
    ...options,
  })
  const ended = once(child, 'close')
  const replies = createInterface(child.stdout)[Symbol.asyncIterator]()
  const started = replies.next()
  const call = async (...command) => {
    child.stdin.write(`${JSON.stringify(command)}\n`)
    return JSON.parse((await replies.next()).value)
  }
  const worker = {
    pid: child.pid,
    signal: (name) => child.kill(name),
    kill: () => (child.kill('SIGKILL'), ended),

    /** Gives the ticket's fields, the socket's reply, and `call` for the attachment's commands. */
    async redeem(ticket, line = `${ticket.ticket}\n`) {
      const { number, ...reply } = await call(null, 'attach', ticket.socket, line, 'version' in ticket)
      return {
        ...ticket,
        ...reply,
        call: (...command) => call(number, ...command),
        write: (offset, bytes) => call(number, 'write', offset, Buffer.from(bytes).toString('hex')),
        read: async (offset, length) => Buffer.from(await call(number, 'read', offset, length), 'hex'),
      }
    },

    /** A ticket could lapse while Python starts. */
    async attach(rank, path) {
      await started
      return worker.redeem(await rank.must('POST', path))
    },
  }
  t.teardown(worker.kill)
  return worker
}

export async function usedBytes(rank) {
  return (await rank.must('GET', '/v1/cluster')).ranks[rank.rank].memory.usedBytes
}
