// Runs the commands of the README and docs/operations.md, and the program in docs/client.md,
// as they are written, but for the port.
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { MAIN, ROOT, cleanEnv, freePorts, runHcomd, startHcomd, tempDir, until } from './support/processes.js'

const port = await freePorts()
const read = (path) => readFileSync(join(ROOT, path), 'utf8')
const run = (command, ...args) =>
  execFileSync(command, args, {
    cwd: ROOT,
    env: cleanEnv({ HCOMD_URL: `http://127.0.0.1:${port}` }),
    encoding: 'utf8',
    stdio: 'pipe',
  })

function blocksOf(page, language) {
  const text = read(page).replace(/127\.0\.0\.1:770(\d)/g, (_, rank) => `127.0.0.1:${port + Number(rank)}`)
  return Array.from(
    text.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms')),
    ([, block]) => block,
  )
}

/** `npx hcomd` is this build, without npx's own set-up, and an HTTP error stops the script. */
const SHELL = `
npx() { [ "$1" = hcomd ] && "${process.execPath}" "${MAIN}" "\${@:2}"; }
curl() { command curl --silent --show-error --fail-with-body --noproxy '*' "$@"; }
`

const [setUp, ...commands] = [...blocksOf('README.md', 'sh'), ...blocksOf('docs/operations.md', 'sh')]

const up = startHcomd(['up', '--port', port], { cwd: tempDir() })
t.teardown(() => up.kill() && up.ended)
await until('the ranks', () => up.output.stdout.includes('is ready'), 90_000)

t.test('the first block is what builds this and starts `hcomd up`', async (t) => {
  t.match(setUp, /^npm start\b.*\nnpm test\n$/)
  t.match(JSON.parse(read('package.json')).scripts.start, /main\.js up$/)
})

t.test('the other blocks', async (t) => {
  const output = commands.map((block) => run('bash', '-ec', SHELL + block)).join('\n')
  t.match(output, '{"vectors":[[0.75,0.5,0.125,-0.25],[0.75,0.625,0.125,-0.125]]}')
  t.match(output, '"outputs":[[11,22],[11,22]]')
  t.notMatch(output, /"state":"(?!succeeded)/)
})

t.test("the client's page", async (t) => {
  const [program] = blocksOf('docs/client.md', 'ts')
  t.match(
    run(process.execPath, '--input-type=module', '-e', program),
    /^Float32Array\(2\) \[ 2, 3 \]\n.*succeeded 1048576\n$/s,
  )
})

t.test("each command's help has an example", async (t) => {
  const { stdout } = await runHcomd(['--help'])
  const names = Array.from(stdout.matchAll(/^ {2}(\w+) \[options\]/gm), ([, name]) => name)
  t.ok(names.includes('up') && names.includes('import'))
  await Promise.all(
    names.map(async (name) =>
      t.match(
        (await runHcomd([name, '--help'])).stdout,
        new RegExp(`Examples?:\n {2}hcomd ${name}\\b`),
        name,
      ),
    ),
  )
})
