import { execFileSync } from 'node:child_process'
import { appendFileSync, cpSync, readFileSync, rmSync, statSync, symlinkSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { BYTECODE, evaluate, isCurrent } from '../../dist/src/cli/bundle/load.js'
import { ROOT, cleanEnv, tempDir } from '../support/processes.js'

t.test('the build leaves a bundle whose bytecode V8 takes', async (t) => {
  t.ok(isCurrent(), 'npm run build has made it')
  t.equal(evaluate(readFileSync(BYTECODE)).script.cachedDataRejected, false)
})

t.test('a command runs from the bundle, unless a module is newer', async (t) => {
  const copy = tempDir()
  for (const part of ['dist', 'package.json', 'build/Release/hcomd.node'])
    cpSync(join(ROOT, part), join(copy, part), { recursive: true })
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'))
  const node = (...args) =>
    execFileSync(process.execPath, args, { cwd: copy, env: cleanEnv(), encoding: 'utf8' })
  const program = join(copy, 'dist/src/cli/program.js')
  const says = (word) => appendFileSync(program, `console.log('${word}')\n`)
  const said = () => node('dist/src/cli/main.js', '--version').split('\n').slice(0, -2)

  says('one')
  t.strictSame(said(), ['one'], 'without a bundle')
  process.umask(0o022)
  node('dist/src/cli/bundle/make.js')
  for (const name of ['hcomd.js', 'bytecode', 'sources'])
    t.equal(statSync(join(copy, 'build/bundle', name)).mode & 0o777, 0o644, `any user can read ${name}`)
  t.match(readFileSync(join(copy, 'build/bundle/sources'), 'utf8'), /\/fastify\/package\.json$/m)

  says('two')
  t.strictSame(said(), ['one', 'two'], 'after a change')
  utimesSync(program, 0, 0)
  t.strictSame(said(), ['one'], 'from the bundle')
  rmSync(join(copy, 'build/bundle/bytecode'))
  t.strictSame(said(), ['one', 'two'], 'with a part of it missing')
})
