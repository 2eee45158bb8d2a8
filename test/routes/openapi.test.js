import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { ROOT, cleanEnv } from '../support/processes.js'

t.test('openapi.yaml is what the schemas give', async (t) => {
  const printer = join(ROOT, 'dist/src/cli/print-openapi.js')
  const generated = execFileSync(process.execPath, [printer], { env: cleanEnv(), encoding: 'utf8' })
  t.equal(readFileSync(join(ROOT, 'openapi.yaml'), 'utf8'), generated, 'after a change, run: npm run openapi')
})
