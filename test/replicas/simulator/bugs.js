// The protocol as it is built, or with a bug planted in a copy of its text.
import { cpSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT, tempDir } from '../../support/processes.js'

const BUILT = join(ROOT, 'dist/src/base/replication')

/** Each edit is a file, a text in it, and what takes its place. */
export const bugs = {
  'promotion from outside inSync': {
    edits: [
      ['follower.js', 'core.isInSync && this.#mayTakeOver()', 'log && this.#mayTakeOver()'],
      [
        'follower.js',
        'primary: around.rank, inSync }',
        'primary: around.rank, inSync: core.isInSync ? inSync : [{ rank: around.rank, incarnation: log.incarnation }] }',
      ],
    ],
  },
  'a read without a lease': { edits: [['leader.js', '? leases : undefined', '? [] : undefined']] },
  'an answer before the backups have acknowledged': {
    edits: [['leader.js', 'isEverywhere && !core.onDisk', 'inFlight?.logged && !core.onDisk']],
  },
  // Records are kept by whoever carries out the effects.
  'an uncommitted idempotency record that counts': { edits: [], countsUncommittedKeys: true },
  'a takeover that does not wait out its lease': {
    edits: [['follower.js', 'around.grantedMs(promise)', '0']],
  },
  'a new term that leaves an entry in doubt': {
    edits: [['leader.js', '...pending, term: this.#term }, !pending', 'term: this.#term }, true']],
  },
}

export async function loadProtocol(edits = []) {
  const folder = edits.length > 0 ? tempDir() : BUILT
  if (edits.length > 0) {
    cpSync(BUILT, folder, { recursive: true })
    writeFileSync(join(folder, 'package.json'), '{"type":"module"}')
  }
  for (const [file, text, planted] of edits) {
    const source = readFileSync(join(folder, file), 'utf8')
    if (!source.includes(text)) throw new Error(`${file} no longer has ${text}`)
    writeFileSync(join(folder, file), source.replace(text, planted))
  }
  return { ...(await import(join(folder, 'replica.js'))), ...(await import(join(folder, 'protocol.js'))) }
}
