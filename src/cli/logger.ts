import { type Logger, pino } from 'pino'
import { standardError } from '../base/log-output.js'

/** To stderr: lines of JSON, or plain lines on a terminal. */
export async function createLogger(level: string, rank: number): Promise<Logger> {
  const options = { level, base: { rank } }
  if (!process.stderr.isTTY) return pino(options, standardError)
  const plain = (await import('pino-pretty')).prettyFactory({
    ignore: 'rank,peer',
    messageFormat: '[rank {rank}] {msg}',
    singleLine: true,
  })
  return pino(options, { write: (line) => standardError.write(plain(line)) })
}
