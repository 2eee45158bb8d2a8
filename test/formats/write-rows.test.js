import { readFileSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { writeRows } from '../../dist/src/cli/formats/write-rows.js'
import { float32, folder, loadPath, raw, refusal, save } from './vector-files.js'

const words = { keyType: 'string', dtype: 'float32', dim: 1, rowCount: 1 }
const page = (...keys) => ({ keys, vectors: Float32Array.from(keys, () => 0.1) })
const notify = () => {}

t.test('word2vec text has the true count, even if the table grew meanwhile', async (t) => {
  const path = join(folder, 'grown.txt')
  await writeRows(path, words, [page('a'), page('é')], { format: 'word2vec', notify })
  t.equal(readFileSync(path, 'utf8'), '2 1\na 0.1\né 0.1\n')
})

t.test('bfloat16 is widened, with a notice, where the format lacks it', async (t) => {
  const table = { keyType: 'index', dtype: 'bfloat16', dim: 2, rowCount: 1 }
  const pages = [
    { keys: BigUint64Array.of(0n), vectors: { dtype: 'bfloat16', bits: Uint16Array.of(0x3fc0, 0xc000) } },
  ]
  for (const [format, dtype, noticeCount] of [
    ['npy', 'float32', 1],
    ['word2vec', 'float32', 1],
    ['safetensors', 'bfloat16', 0],
  ]) {
    const path = join(folder, `half.${format}`)
    const notices = []
    await writeRows(path, table, pages, { format, notify: (notice) => notices.push(notice) })
    const loaded = await loadPath(path)
    t.strictSame([loaded.dtype, loaded.rows[0][1], notices.length], [dtype, [1.5, -2], noticeCount], format)
  }
})

t.test('npy files are laid out as NumPy specifies', async (t) => {
  const [path, keys] = [join(folder, 'vectors.npy'), join(folder, 'keys.npy')]
  await writeRows(path, words, [page('a'), page('😀b')], { format: 'npy', keys, notify })
  const header = (dict) => Buffer.from(`\x93NUMPY\x01\x00\x76\x00${dict.padEnd(117)}\n`, 'latin1')
  t.strictSame(
    readFileSync(path),
    Buffer.concat([header("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 1), }"), float32(0.1, 0.1)]),
  )
  t.strictSame(
    readFileSync(keys),
    Buffer.concat([
      header("{'descr': '<U2', 'fortran_order': False, 'shape': (2,), }"),
      raw(Uint32Array.of(97, 0, 0x1f600, 98)),
    ]),
  )
})

t.test('a refused export keeps the earlier file and leaves nothing else', async (t) => {
  const path = save('earlier')
  const before = readdirSync(folder)
  for (const [key, options, message] of [
    ['new york', { format: 'word2vec' }, /cannot hold the key "new york"/],
    ['', { format: 'word2vec' }, /cannot hold the key ""/],
    ['a\nb', { format: 'npy', keys: join(folder, 'k.txt') }, /"a\\nb" would not read back/],
    ['a ', { format: 'npy', keys: join(folder, 'k.txt') }, /"a " would not read back/],
    ['a\0', { format: 'npy', keys: join(folder, 'k.npy') }, /drops a last NUL/],
    ['a', { format: 'npy' }, /--keys/],
    ['a', { format: 'npy', keys: path }, /a second file/],
    ['a', { format: 'npy', keys: join(folder, 'absent', 'k.npy') }, /cannot write .*absent/],
    ['a', { format: 'safetensors', keys: 'k.txt' }, /--keys is for npy/],
  ]) {
    await t.rejects(
      writeRows(path, words, [page('fine'), page(key)], { ...options, notify }),
      refusal(message),
    )
  }
  t.equal(readFileSync(path, 'utf8'), 'earlier')
  t.strictSame(readdirSync(folder), before)
})
