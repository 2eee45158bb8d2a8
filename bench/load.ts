// HTTP load from wrk, with answers sampled and checked meanwhile.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { type Bench, type Measure, ROUND_SECONDS } from './harness.js'

export const CONNECTIONS = 8
const SAMPLE_EVERY_MS = 100

export interface Load {
  url: string
  contentType: string
  /** All of one length. They are sent in turn. */
  bodies: Uint8Array[]
  /** Of the reply's body. */
  replyBytes: number
  check: () => Promise<void>
  connections?: number
  token?: string
}

// A response() callback would make wrk copy every reply into Lua, on a core that the servers need.
const SCRIPT = `
local requests, turn = {}, 0
function init(args)
  local file = assert(io.open(args[1], "rb"))
  for body in function() return file:read(tonumber(args[2])) end do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = args[3], Authorization = args[4]}, body)
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(s)
  local e = s.errors
  io.write(string.format("RESULT %d %d %.0f %d\\n", s.requests, s.duration, s.bytes, e.connect + e.read + e.write + e.status))
end`

export async function whileChecking<T>(work: Promise<T>, check: () => Promise<void>): Promise<T> {
  while (await Promise.race([work.then(() => false), sleep(SAMPLE_EVERY_MS, true)])) await check()
  return work
}

/** Requests per second. */
export function httpLoad(
  bench: Bench,
  { url, contentType, bodies, replyBytes, check, connections = CONNECTIONS, token }: Load,
): Measure {
  const folder = bench.tempDir()
  const [script, file] = [join(folder, 'load.lua'), join(folder, 'bodies')]
  writeFileSync(script, SCRIPT)
  writeFileSync(file, Buffer.concat(bodies))
  const args = ['-t1', `-c${connections}`, `-d${ROUND_SECONDS}s`, '--timeout', '30s', '-s', script, url]
  return async () => {
    const output = await whileChecking(
      bench.run('wrk', [
        ...args,
        '--',
        file,
        bodies[0]!.length,
        contentType,
        ...(token ? [`Bearer ${token}`] : []),
      ]),
      check,
    )
    const [requests, micros, bytes, errors] = /RESULT (.*)/.exec(output)![1]!.split(' ').map(Number)
    if (errors !== 0 || bytes! < requests! * replyBytes)
      throw new Error(`wrk saw errors or short replies:\n${output}`)
    return requests! / (micros! / 1e6)
  }
}

export function times(factor: number, measure: Measure): Measure {
  return async () => factor * (await measure())
}
