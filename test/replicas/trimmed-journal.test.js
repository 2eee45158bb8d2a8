import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { crcOf } from '../../dist/src/base/storage/frames.js'
import { entriesAt } from '../../dist/src/services/tables/replicas/local-copy.js'
import { tempDir } from '../support/processes.js'

t.test('a catch-up whose segment is trimmed under it may be tried again at once', async (t) => {
  const [path, data] = [join(tempDir(), 'segment'), Buffer.from('rows')]
  writeFileSync(path, data)
  const entries = entriesAt(
    [1, 2].map((seq) => ({ term: 1, seq, path, at: 0, bytes: 4, crc: crcOf([data]) })),
  )
  t.strictSame(entries.next().value, { term: 1, seq: 1, data })
  rmSync(path)
  t.throws(() => entries.next(), { code: 'BUSY', retryable: true })
})
