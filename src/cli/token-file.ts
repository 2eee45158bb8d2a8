// Reads --tokens. No message repeats any of the file's text, as a secret may be anywhere in it.
import { readFileSync } from 'node:fs'
import { parse } from 'lossless-json'
import { type Access, type Token, accessLevels, digestOf } from '../base/rights/tokens.js'
import { StartError } from '../contract/errors.js'

export interface TokenFlags {
  token?: string
  tokens?: string
  peerSecret?: string
}

export const TOKEN_TEXT = /^[\x21-\x7e]+$/
const FLAG_TOKEN = '--token'

const isText = (value: unknown, pattern: RegExp) => typeof value === 'string' && pattern.test(value)
const isPattern = (value: unknown) => isText(value, /^(\w[\w.-]*\*?|\*)$/)

/** By field, what it must be. */
const rules: Record<string, [fits: (value: unknown) => boolean, rule: string]> = {
  name: [
    (value) => isText(value, /^\P{Cc}{1,100}$/u),
    'a text of 1 to 100 characters, none a control character',
  ],
  token: [(value) => isText(value, TOKEN_TEXT), 'printable ASCII without spaces, in quotes'],
  sha256: [(value) => isText(value, /^[0-9a-f]{64}$/i), "the token's SHA-256, as 64 hex digits"],
  access: [(value) => accessLevels.includes(value as Access), `one of ${accessLevels.join(', ')}`],
  names: [
    (value) => Array.isArray(value) && value.every(isPattern),
    'a list of names, each of which may end in *',
  ],
}

function tokenOf(entry: unknown, at: number): Token {
  const refuse = (cause: string) => new Error(`entry ${at + 1} ${cause}`)
  if (typeof entry !== 'object' || entry === null || Array.isArray(entry)) throw refuse('is not an object')
  for (const [field, value] of Object.entries(entry)) {
    if (!Object.hasOwn(rules, field))
      throw refuse(`has an unknown field; it takes ${Object.keys(rules).join(', ')}`)
    if (!rules[field]![0](value)) throw refuse(`has a "${field}" that is not ${rules[field]![1]}`)
  }
  const { name, token, sha256, access, names } = entry as Partial<Token> & { token?: string }
  if (name === undefined || access === undefined) throw refuse('needs "name" and "access"')
  if ((token === undefined) === (sha256 === undefined)) throw refuse('needs either "token" or "sha256"')
  return { name, sha256: sha256?.toLowerCase() ?? digestOf(token!), access, names }
}

function entriesIn(file: string): unknown[] {
  const text = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file))
  let entries: unknown
  try {
    // Unlike JSON.parse, it refuses a repeated key.
    entries = parse(text)
  } catch (error) {
    const position = Number(/at position (\d+)$/.exec((error as Error).message)?.[1] ?? text.length)
    // eslint-disable-next-line preserve-caught-error -- its message quotes the file
    throw new Error(
      `it is not JSON, or repeats a field, on line ${text.slice(0, position).split('\n').length}`,
    )
  }
  if (!Array.isArray(entries)) throw new Error('it must be a list: [{"name", "token", "access"}, ...]')
  return entries
}

/** Undefined if the rank is to ask for none. */
export function readTokens({ token, tokens: file, peerSecret }: TokenFlags): Token[] | undefined {
  const given: Token[] =
    token === undefined ? [] : [{ name: FLAG_TOKEN, sha256: digestOf(token), access: 'admin' }]
  if (file === undefined) return token === undefined ? undefined : given
  try {
    const listed = entriesIn(file).map(tokenOf)
    for (const [at, { name, sha256 }] of listed.entries()) {
      const isTaken = [...given, ...listed.slice(0, at)].some(
        (other) => other.name === name || other.sha256 === sha256,
      )
      if (isTaken)
        throw new Error(`entry ${at + 1} has the name or the token of an earlier one, or of ${FLAG_TOKEN}`)
      if (peerSecret !== undefined && sha256 === digestOf(peerSecret))
        throw new Error(`entry ${at + 1} is the peer secret, with which a client could pose as a rank`)
    }
    return [...given, ...listed]
  } catch (error) {
    throw new StartError(`--tokens ${JSON.stringify(file)} cannot be used: ${(error as Error).message}`)
  }
}
