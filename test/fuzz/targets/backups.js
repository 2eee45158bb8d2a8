// A backup's manifest is refused, or describes its files. Its checksum is mostly made right, as by someone who edits it.
import assert from 'node:assert/strict'
import { cpSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { seal, unseal } from '../../../dist/src/base/storage/sealed-json.js'
import { MANIFEST, readManifest } from '../../../dist/src/cli/backup/manifest.js'
import { withSavedFile } from '../../../dist/src/cli/backup/saved-files.js'
import { ROOT, tempDir } from '../../support/processes.js'
import { mutateBytes, mutateValue } from '../mutate.js'
import { isTaken } from '../refusals.js'

export function backups() {
  const folder = tempDir()
  cpSync(join(ROOT, 'test/fixtures/backup-1'), folder, { recursive: true })
  const manifest = unseal(readFileSync(join(folder, MANIFEST)))
  manifest.tables.length = 2

  return (random, show) => {
    const bytes = random(4) === 0 ? mutateBytes(random, seal(manifest)) : seal(mutateValue(random, manifest))
    writeFileSync(join(folder, MANIFEST), show(bytes))
    return isTaken(['DATA_LOST', 'UNSUPPORTED'], async () => {
      const { tables, groups } = await readManifest(folder)
      assert.ok([...tables, ...groups].every(({ name }) => typeof name === 'string'))
      assert.ok(tables.every(({ definition, rowCount }) => definition instanceof Object && rowCount >= 0))
      for (const file of tables.flatMap(({ files }) => files))
        await withSavedFile(folder, file, ({ length }) => assert.equal(length, file.bytes))
    })
  }
}
