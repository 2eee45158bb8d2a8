import { isatty } from 'node:tty'

const STDERR = 2

/** SIGHUP asks for the tokens and certificates to be read again, unless it comes from a terminal that has closed. */
export function onHangup(reread: () => void, stop: () => void): void {
  const hadTerminal = isatty(STDERR)
  process.on('SIGHUP', () => (hadTerminal && !isatty(STDERR) ? stop() : reread()))
}
