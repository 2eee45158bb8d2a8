// openapi.yaml under standard tools. OPENAPI_TOOLS is a folder where npm has installed them.
import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startCluster } from '../support/cluster.js'
import { ROOT, cleanEnv, tempDir } from '../support/processes.js'

const DOCUMENT = join(ROOT, 'openapi.yaml')
const folder = tempDir()
const tool = (name) => join(process.env.OPENAPI_TOOLS, 'node_modules/.bin', name)

/** The compiler checks it against the generated types. */
const PROGRAM = `
import { type Job, lookUp, putTable, startCollective, writeRows } from './client'

export async function run(baseUrl: string) {
  const items = { baseUrl, path: { name: 'items' } }
  await putTable({ ...items, body: { dim: 2, keyType: 'uint64' } })
  await writeRows({ ...items, body: { keys: [1, 2], vectors: [[1, 2], [3, 4]] } })
  const job: Job | undefined = (await startCollective({ baseUrl, query: { wait: true }, body: { op: 'barrier' } })).data
  const found = await lookUp({ ...items, body: { keys: [2, 1] } })
  const absent = await lookUp({ ...items, body: { keys: [3] } })
  return [found.data, absent.error?.code, job?.state]
}`

function passes(t, command, args) {
  const env = cleanEnv({ REDOCLY_TELEMETRY: 'off', REDOCLY_SUPPRESS_UPDATE_NOTICE: 'true' })
  const { status, stdout, stderr } = spawnSync(command, args, { encoding: 'utf8', env, cwd: folder })
  t.equal(status, 0, command, { output: `${stdout}${stderr}`.slice(-3000) })
}

t.test("Redocly's linter finds no error", async (t) =>
  passes(t, tool('redocly'), ['lint', '--format=summary', DOCUMENT]),
)

t.test('a generated client looks up rows', async (t) => {
  const { urls } = await startCluster(t)
  passes(t, tool('openapi-ts'), ['--input', DOCUMENT, '--output', 'client', '--no-log-file'])
  writeFileSync(join(folder, 'program.ts'), PROGRAM)
  passes(t, tool('tsc'), ['--strict', '--target', 'es2022', '--module', 'commonjs', 'program.ts'])
  const { run } = await import(join(folder, 'program.js'))
  t.strictSame(await run(urls[0]), [
    {
      vectors: [
        [3, 4],
        [1, 2],
      ],
    },
    'KEY_NOT_FOUND',
    'succeeded',
  ])
})
