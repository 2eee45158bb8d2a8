// A data folder with one damaged file gives what it held, or is refused by name: journal, checkpoints, manifest and notes.
import assert from 'node:assert/strict'
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { contentsOf } from '../../storage/flips.js'
import { filesIn } from '../../storage/folders.js'
import { ROOT, tempDir } from '../../support/processes.js'
import { mutateBytes, pick } from '../mutate.js'

export async function dataFolders() {
  const scratch = tempDir()
  let copies = 0

  async function openCopy(fixture, change) {
    // A folder stays locked for the life of its process.
    const path = join(scratch, String(copies++))
    cpSync(join(ROOT, 'test/fixtures', fixture, 'rank-0'), path, { recursive: true })
    change(filesIn(path))
    return contentsOf(path).finally(() => rmSync(path, { recursive: true }))
  }

  const expected = {}
  for (const fixture of ['format-2', 'training-1']) expected[fixture] = await openCopy(fixture, () => {})

  return async (random, show) => {
    const fixture = pick(random, Object.keys(expected))
    let file
    try {
      const contents = await openCopy(fixture, (files) => {
        file = random(3) === 0 ? files.find((name) => name.endsWith('.log')) : pick(random, files)
        writeFileSync(file, show(mutateBytes(random, readFileSync(file))))
      })
      assert.deepEqual(contents, expected[fixture], `${fixture} has other contents with that as ${file}`)
      return true
    } catch (error) {
      if (error.name === 'StartError' && error.message.includes(scratch)) return false
      throw error
    }
  }
}
