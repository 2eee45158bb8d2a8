// A token file gives whole tokens, or is refused in words that repeat no secret.
import assert from 'node:assert/strict'
import { readTokens } from '../../../dist/src/cli/token-file.js'
import { save } from '../../formats/vector-files.js'
import { mutateJson } from '../mutate.js'

const TOKENS = [
  { name: 'serving', token: 'hush-hush', access: 'read', names: ['items', 'users-*'] },
  { name: 'trainer', sha256: 'ab'.repeat(32), access: 'write' },
]

export function tokenFiles() {
  return (random, show) => {
    let tokens
    try {
      tokens = readTokens({ tokens: save(show(mutateJson(random, TOKENS)), 'tokens') })
    } catch (error) {
      if (error.name !== 'StartError' || /hush|abab|Cannot read|is not a function/.test(error.message))
        throw error
      return false
    }
    for (const { name, sha256, access, names = [] } of tokens) {
      assert.match(`${access} ${sha256}`, /^(read|write|admin) [0-9a-f]{64}$/)
      assert.ok([name, ...names].every((text) => typeof text === 'string' && text !== ''))
    }
    return true
  }
}
