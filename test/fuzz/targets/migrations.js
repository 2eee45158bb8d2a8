// A damaged folder of format 1 is migrated whole, or refused by name. Each try has a process, which a bad page of LMDB's ends.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { filesIn } from '../../storage/folders.js'
import { ROOT, tempDir } from '../../support/processes.js'
import { mutateBytes, pick } from '../mutate.js'

const OPEN = `
  import { contentsOf } from '${import.meta.resolve('../../storage/flips.js')}'
  import { serialize } from 'node:v8'
  const contents = await contentsOf(process.argv[1]).catch((error) => {
    console.error(error.name === 'StartError' ? 'hcomd: ' + error.message : error)
    process.exit(1)
  })
  process.stdout.write(serialize(contents).toString('base64'), () => process.exit(0))`

export function migrations() {
  const path = join(tempDir(), 'rank-0')
  function openCopy(change) {
    rmSync(path, { recursive: true, force: true })
    cpSync(join(ROOT, 'test/fixtures/format-1/rank-0'), path, { recursive: true })
    change(filesIn(path))
    return spawnSync(process.execPath, ['--input-type=module', '--eval', OPEN, path], { encoding: 'utf8' })
  }
  const expected = openCopy(() => {})
  assert.equal(expected.status, 0, expected.stderr)

  return (random, show) => {
    let file
    const { status, signal, stdout, stderr } = openCopy((files) => {
      file = pick(random, files)
      writeFileSync(file, show(mutateBytes(random, readFileSync(file))))
    })
    const isNamed = status === 1 && stderr.includes(`hcomd: ${path}`)
    assert.ok(status === 0 || isNamed, `with that as ${file} it ended with ${status ?? signal}: ${stderr}`)
    assert.ok(status !== 0 || stdout === expected.stdout, `it has other contents with that as ${file}`)
    return status === 0
  }
}
