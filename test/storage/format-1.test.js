// test/fixtures/format-1 was written by the first release. Every later one must open it; never rewrite it.
import { cpSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startCluster } from '../support/cluster.js'
import { ROOT, tempDir } from '../support/processes.js'
import { scanAll } from '../tables/forms.js'
import { expectedRows, samples } from './sample-tables.js'

t.test('a data folder in format 1 opens whole', async (t) => {
  const dataDir = tempDir()
  cpSync(join(ROOT, 'test/fixtures/format-1'), dataDir, { recursive: true })
  const [first, second] = (await startCluster(t, { dataDir })).ranks
  for (const sample of samples) {
    const expected = expectedRows(sample)
    t.match(await first.must('GET', sample.path), { ...sample.definition, rowCount: expected.size })
    t.strictSame(new Map(await scanAll(first, sample.path)), expected)
    const { vectors } = await second.must('POST', `${sample.path}/lookup`, { keys: [...expected.keys()] })
    t.strictSame(vectors, [...expected.values()], 'keys still hash to the ranks that hold them')
  }
  t.match(await second.must('GET', '/v1/regions/weights'), { bytes: 4096, ranks: [1] })
  t.match(await second.must('GET', '/v1/groups/pair'), {
    size: 2,
    algorithm: 'ring',
    deterministic: true,
    fusion: { byIndex: [2, 5] },
  })
})
