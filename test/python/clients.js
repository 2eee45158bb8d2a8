// Not part of `npm test`, as it needs Python packages: .ci/steps/python.sh installs them and names the interpreter.
import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import t from 'tap'
import { startCluster } from '../support/cluster.js'
import { MAIN, ROOT, cleanEnv, runHcomd } from '../support/processes.js'

t.setTimeout(300_000)
const cluster = await startCluster(t, { ranks: 3, token: 'python-token' })
const open = await startCluster(t, { ranks: 1 })
const env = cleanEnv({
  HCOMD_URL: cluster.urls[1],
  HCOMD_TOKEN: 'python-token',
  TEST_COMMAND: JSON.stringify([process.execPath, MAIN]),
})
const python = (...args) =>
  spawnSync(process.env.PYTHON ?? 'python3', args, { cwd: ROOT, env, encoding: 'utf8' })

for (const file of ['test_clients.py', 'test_files.py', 'test_torch_tables.py']) {
  t.test(file, async (t) => {
    const { status, stderr } = python(`test/python/${file}`)
    t.comment(stderr)
    t.equal(status, 0)
  })
}

t.test("the programs on the clients' page", async (t) => {
  const [url] = open.urls
  await runHcomd(['import', 'words', `${ROOT}examples/words.txt`, '--url', url])
  const page = readFileSync(`${ROOT}docs/client.md`, 'utf8').replaceAll('127.0.0.1:7700', new URL(url).host)
  const programs = Array.from(page.matchAll(/^```python\n(.*?)^```/gms), ([, program]) => program)
  t.equal(programs.length, 2)
  for (const program of programs) t.match(python('-c', program), { status: 0, stdout: /0\.75,? +0\.625/ })
})
