import { spawn } from 'node:child_process'
import { cpSync, mkdtempSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import t from 'tap'
import { cleanEnv, freePorts, ROOT } from '../support/processes.js'

t.test('ranks that need the ucx link, where it was not built, stop with the way to get it', async (t) => {
  // Inside the project, where it finds the dependencies.
  const copy = mkdtempSync(join(ROOT, 'build/without-ucx-'))
  t.teardown(() => rmSync(copy, { recursive: true }))
  for (const part of ['dist', 'package.json', 'build/Release/hcomd.node']) {
    cpSync(join(ROOT, part), join(copy, part), { recursive: true })
  }
  const port = await freePorts()
  const peers = `http://127.0.0.1:${port},http://127.0.0.1:${port + 1}`
  const logs = ['0', '1'].map((rank) => {
    const args = [
      'dist/src/cli/main.js',
      'serve',
      '--rank',
      rank,
      '--peers',
      peers,
      '--server-id',
      `s${rank}`,
    ]
    const child = spawn(process.execPath, args, { cwd: copy, env: cleanEnv() })
    t.teardown(() => child.kill('SIGKILL'))
    return text(child.stderr)
  })
  for (const log of logs)
    t.match(await log, /need the ucx link, which was not built.*apt-get install libucx-dev/)
})
