// The head of a request that has passed Node's parser and Fastify, as bytes, to find its repeats among those that arrive.
import type { IncomingMessage } from 'node:http'

const ZERO = 0x30
/** A longer body does not come in one read. */
const MOST_DIGITS = 6

/**
 * It is spelt as nearly all clients do, with one space after each colon. One that spells it otherwise never repeats it.
 * Only the value of Content-Length may differ.
 */
export class KnownHead {
  private constructor(
    private readonly beforeLength: string,
    private readonly afterLength: string,
  ) {}

  static of({ method, url, httpVersion, rawHeaders }: IncomingMessage): KnownHead | undefined {
    const lengthAt = rawHeaders.findIndex(
      (text, at) => at % 2 === 0 && text.toLowerCase() === 'content-length',
    )
    if (lengthAt < 0 || httpVersion !== '1.1') return undefined
    const parts = rawHeaders.map((text, at) => (at % 2 === 0 ? `\r\n${text}: ` : text))
    return new KnownHead(
      `${method} ${url} HTTP/1.1${parts.slice(0, lengthAt + 1).join('')}`,
      `${parts.slice(lengthAt + 2).join('')}\r\n\r\n`,
    )
  }

  /** Where the body starts and ends, if `bytes` have a whole repeat at `start`. */
  find(bytes: Buffer, start: number): [number, number] | undefined {
    const digitsAt = start + this.beforeLength.length
    if (bytes.toString('latin1', start, digitsAt) !== this.beforeLength) return undefined
    let length = 0
    let at = digitsAt
    for (let digit; at < digitsAt + MOST_DIGITS && (digit = bytes[at]! - ZERO) >= 0 && digit <= 9; at++)
      length = 10 * length + digit
    const bodyAt = at + this.afterLength.length
    if (length === 0 || bodyAt + length > bytes.length) return undefined
    return bytes.toString('latin1', at, bodyAt) === this.afterLength ? [bodyAt, bodyAt + length] : undefined
  }
}
