// A damaged folder of format 1 is migrated, or refused by name. Each try has a process, which a bad page of LMDB's ends.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { filesIn } from '../../storage/folders.js'
import { ROOT, tempDir } from '../../support/processes.js'
import { mutateBytes, pick } from '../mutate.js'

const OPEN = `
  import { contentsOf } from '${import.meta.resolve('../../storage/flips.js')}'
  await contentsOf(process.argv[1]).catch((error) => {
    console.error(error.name === 'StartError' ? 'hcomd: ' + error.message : error)
    process.exit(1)
  })
  process.exit(0)`

export function migrations() {
  const path = join(tempDir(), 'rank-0')
  return (random, show) => {
    rmSync(path, { recursive: true, force: true })
    cpSync(join(ROOT, 'test/fixtures/format-1/rank-0'), path, { recursive: true })
    const file = pick(random, filesIn(path))
    writeFileSync(file, show(mutateBytes(random, readFileSync(file))))
    const args = ['--input-type=module', '--eval', OPEN, path]
    const { status, signal, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' })
    const isNamed = status === 1 && stderr.includes(`hcomd: ${path}`)
    assert.ok(status === 0 || isNamed, `with that as ${file} it ended with ${status ?? signal}: ${stderr}`)
    return status === 0
  }
}
