// Makes tap's comparisons refuse three things that they would pass unseen: a short Buffer, which fits any object or
// array; an array that is longer than its pattern; and an error's code that only contains the one wanted.
import { Has, Same } from 'tcompare'

function passesOnlyLoosely({ object: value, expect: pattern, simple }) {
  if (typeof pattern === 'string') return /^[A-Z_]{4,}$/.test(pattern) && value !== pattern
  if (simple !== 'COMPLEX') return false
  return Buffer.isBuffer(value) || (Array.isArray(pattern) && value.length !== pattern.length)
}

for (const { prototype } of [Same, Has]) {
  const { simpleMatch } = prototype
  prototype.simpleMatch = function () {
    simpleMatch.call(this)
    if (!passesOnlyLoosely(this)) return
    this.simple = false
    this.unmatch()
  }
}
