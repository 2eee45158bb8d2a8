// The layer itself, under a small program in place of a rank.
import { spawnSync } from 'node:child_process'
import { readFileSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { cleanEnv } from '../support/processes.js'
import { Disk } from './disk.js'
import { DROP_ALL, KEEP_ALL } from './image.js'

const disk = new Disk()
t.beforeEach(() => disk.format())

function run(program) {
  const preamble = "const sync = (path) => fs.fsyncSync(fs.openSync(path, 'r'));"
  const options = { cwd: disk.path, env: cleanEnv(disk.env), encoding: 'utf8' }
  return spawnSync(process.execPath, ['-e', preamble + program], options)
}

const contents = () =>
  Object.fromEntries(
    readdirSync(disk.path).map((name) => [name, readFileSync(join(disk.path, name), 'utf8')]),
  )

t.test('a kill keeps what is unsynced, and a later cut drops it', async (t) => {
  run(`fs.writeFileSync('a', 'old'); sync('a'); sync('.')
       fs.appendFileSync('a', ' new'); fs.renameSync('a', 'b'); fs.writeFileSync('c', 'no entry'); sync('c')`)
  disk.crash()
  t.strictSame(contents(), { b: 'old new', c: 'no entry' })
  disk.cut(DROP_ALL)
  t.strictSame(contents(), { a: 'old' })
})

t.test('a sync covers neither what follows it nor what a failed one gave up', async (t) => {
  disk.inject({ action: 'EIO', at: '^sync a' })
  run(`fs.writeFileSync('a', 'lost'); try { sync('a') } catch { sync('a') }
       fs.writeFileSync('b', 'kept'); sync('b'); fs.appendFileSync('b', ' later'); sync('.')`)
  disk.cut(DROP_ALL)
  t.strictSame(contents(), { a: '', b: 'kept' })
})

t.test('a write tears by sectors', async (t) => {
  run("fs.writeFileSync('a', 'x'.repeat(1100))")
  let sector = 0
  disk.cut({ ...KEEP_ALL, sectors: () => () => sector++ !== 1 })
  t.strictSame(contents(), { a: 'x'.repeat(512) + '\0'.repeat(512) + 'x'.repeat(76) })
})

t.test('a short write comes before ENOSPC', async (t) => {
  disk.inject({ action: 'ENOSPC', at: '^write a', shortWrite: true })
  t.match(run("fs.writeFileSync('a', Buffer.from('1234'))").stderr, /ENOSPC/)
  t.strictSame(contents(), { a: '12' })
})

t.test('a change that passes the shim by is noticed', async (t) => {
  disk.inject({ action: 'stop', at: '^mkdir' })
  t.equal(run("fs.writeFileSync('a', '1'); fs.linkSync('a', 'b'); fs.mkdirSync('c')").signal, 'SIGKILL')
  t.throws(() => disk.cut(KEEP_ALL), /does not see/)
})
