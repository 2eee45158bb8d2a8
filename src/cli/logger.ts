import { type Logger, destination, pino } from 'pino'

/** To stderr: lines of JSON, or plain lines on a terminal. */
export async function createLogger(level: string, rank: number): Promise<Logger> {
  const stream = process.stderr.isTTY
    ? (await import('pino-pretty')).default({
        destination: 2,
        sync: true,
        ignore: 'rank,peer',
        messageFormat: '[rank {rank}] {msg}',
        singleLine: true,
      })
    : destination({ dest: 2, sync: true })
  return pino({ level, base: { rank } }, stream)
}
