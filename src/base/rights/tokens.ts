// The tokens that a rank takes. They can be replaced while it runs.
import { hash } from 'node:crypto'
import { EventEmitter } from 'node:events'
import { isDeepStrictEqual } from 'node:util'
import type { Reach } from './reach.js'

/** Each includes those before it. */
export const accessLevels = ['read', 'write', 'admin'] as const
export type Access = (typeof accessLevels)[number]

export interface Token {
  /** For the log. */
  name: string
  /** Of its text, in lower-case hex. */
  sha256: string
  access: Access
  names?: Reach
}

/** Whoever asks a rank that has no tokens. */
export const ANYONE: Token = { name: '', sha256: '', access: 'admin' }

export function digestOf(text: string): string {
  return hash('sha256', text)
}

export class Tokens extends EventEmitter<{ revoked: [] }> {
  #byDigest = new Map<string, Token>()

  constructor(tokens: Token[]) {
    super()
    this.replace(tokens)
  }

  /** By its digest, so the time taken tells nothing of any token's text. */
  find(text: string): Token | undefined {
    return this.#byDigest.get(digestOf(text))
  }

  isRevoked(token: Token): boolean {
    return this.#byDigest.get(token.sha256) !== token
  }

  /** A token whose rights have changed counts as revoked, and its next request gets the new ones. */
  replace(tokens: Token[]): void {
    const keptOr = (token: Token) => {
      const kept = this.#byDigest.get(token.sha256)
      return isDeepStrictEqual(kept, token) ? kept! : token
    }
    this.#byDigest = new Map(tokens.map((token) => [token.sha256, keptOr(token)]))
    this.emit('revoked')
  }
}
