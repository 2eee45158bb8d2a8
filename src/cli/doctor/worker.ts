// A second process on an NPU, for what must not be tried in a rank or in the doctor itself.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { withDeadline } from '../../base/addon/device.js'
import { limits } from '../../contract/limits.js'
import type { Steps } from './worker-process.js'

export type Worker = <Step extends keyof Steps>(
  step: Step,
  ...argument: Parameters<Steps[Step]>
) => Promise<Awaited<ReturnType<Steps[Step]>>>

interface Answer {
  result?: unknown
  failure?: string
}

export async function withWorker<T>(physicalId: number, use: (worker: Worker) => Promise<T>): Promise<T> {
  // Its output is dropped, as CANN's log names keys.
  const child = fork(new URL('./worker-process.js', import.meta.url), {
    execArgv: [],
    serialization: 'advanced',
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  })
  const ended = new Promise<Answer>((resolve) => {
    child.on('error', ({ message }) => resolve({ failure: message }))
    child.on('exit', (code, signal) =>
      resolve({ failure: `the test process ended with ${signal ?? `exit code ${code}`}` }),
    )
  })
  const worker: Worker = async (step, ...argument) => {
    child.send([step, ...argument])
    const answered = once(child, 'message').then(([answer]) => answer as Answer)
    const { result, failure } = await withDeadline('the test process', 2 * limits.deviceCallMs, () =>
      Promise.race([answered, ended]),
    )
    if (failure !== undefined) throw new Error(failure)
    return result as never
  }
  try {
    await worker('open', physicalId)
    return await use(worker)
  } finally {
    child.kill('SIGKILL')
    await ended
  }
}
