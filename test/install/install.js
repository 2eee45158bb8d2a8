// Installs the last commit in each way that the manual gives, outside the checkout, and uses it.
// Not part of `npm test`, as it takes minutes: .ci/steps/install.sh runs it.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { publint } from 'publint'
import t from 'tap'
import { ROOT, cleanEnv, freePorts, tempDir, until } from '../support/processes.js'

t.setTimeout(3_600_000)
const GIT_URL = `git+file://${ROOT}`
const pathOf = (name) => fileURLToPath(import.meta.resolve(name))
const env = cleanEnv({
  // The checkout's tools must not stand in for one that the package fails to bring.
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':'),
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_prefer_offline: 'true',
})
const run = (cwd, command, ...args) =>
  execFileSync(command, args, { cwd, env, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] })

const PROGRAM = `
import { Client, HcomdError, type TableInfo } from 'hcomd'

const table = new Client(process.argv[2]).table('words')
const info: TableInfo = await table.describe()
const vectors: Float32Array = (await table.lookup(['cat'])).vectors
console.log(info.dim, vectors.join(), HcomdError.name)
// @ts-expect-error The types come from openapi.yaml, which has no such key type.
void (() => table.create({ dim: 1, keyType: 'text' }))
`

/** Starts the installed command, and gives the URL of a rank once a file has been imported and looked up. */
async function serve(t, hcomd, installed) {
  const cwd = tempDir()
  const port = await freePorts()
  const url = `http://127.0.0.1:${port + 1}`
  const up = spawn(hcomd, ['up', '--port', String(port), '--log-level', 'error'], {
    cwd,
    env,
    stdio: ['ignore', 'ignore', 'inherit'],
  })
  const ended = once(up, 'close')
  t.teardown(() => up.kill() && ended)
  await until('the ranks', async () => (await fetch(`${url}/readyz`).catch(() => ({}))).ok, 90_000)
  await until('both ranks', async () =>
    (await (await fetch(`${url}/v1/cluster`)).json()).ranks.every(({ state }) => state === 'up'),
  )
  t.match(run(cwd, hcomd, 'import', 'words', join(installed, 'examples/words.txt'), '--url', url), /12 rows/)
  const headers = { 'content-type': 'application/json' }
  const reply = await fetch(`${url}/v1/tables/words/lookup`, {
    method: 'POST',
    headers,
    body: '{"keys": ["cat"]}',
  })
  t.strictSame(await reply.json(), { vectors: [[0.75, 0.5, 0.125, -0.25]] })
  for (const page of ['/', '/console/main.js', '/docs']) t.equal((await fetch(url + page)).status, 200, page)
  return url
}

async function installLocally(t, source) {
  const project = tempDir()
  writeFileSync(join(project, 'package.json'), '{"type": "module", "private": true}')
  run(project, 'npm', 'install', source)
  const url = await serve(t, join(project, 'node_modules/.bin/hcomd'), join(project, 'node_modules/hcomd'))
  writeFileSync(join(project, 'program.ts'), PROGRAM)
  const options = [
    '--strict',
    '--module',
    'nodenext',
    '--types',
    'node',
    '--typeRoots',
    dirname(dirname(pathOf('@types/node/package.json'))),
  ]
  run(project, process.execPath, pathOf('typescript/bin/tsc'), ...options, 'program.ts')
  t.equal(run(project, process.execPath, 'program.js', url), '4 0.75,0.5,0.125,-0.25 HcomdError\n')
}

const packed = tempDir()
const tarball = join(packed, run(packed, 'npm', 'pack', '--silent', GIT_URL).trim())

t.test('publint', async (t) => {
  const pack = { tarball: new Uint8Array(readFileSync(tarball)).buffer }
  t.strictSame((await publint({ pack, strict: true, level: 'warning' })).messages, [])
})

t.test('globally, from a tarball packed from a git URL', async (t) => {
  const prefix = tempDir()
  run(packed, 'npm', 'install', '--global', '--prefix', prefix, tarball)
  await serve(t, join(prefix, 'bin/hcomd'), join(prefix, 'lib/node_modules/hcomd'))
})

t.test('the client alone, without building the addon', async (t) => {
  const project = tempDir()
  writeFileSync(join(project, 'package.json'), '{"private": true}')
  run(project, 'npm', 'install', '--ignore-scripts', tarball)
  t.equal(run(project, process.execPath, '-p', "require('hcomd').Client.name"), 'Client\n')
})

t.test('into a project, from the tarball', (t) => installLocally(t, tarball))
t.test('into a project, from a git URL', (t) => installLocally(t, GIT_URL))
