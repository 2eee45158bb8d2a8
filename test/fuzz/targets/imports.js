// A file of vectors or of keys gives rows of one length, or is refused. So too packed, or read as another format.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { importFormats } from '../../../dist/src/cli/formats/rows.js'
import { float32, loadPath, npy, raw, save, word2vecBinary } from '../../formats/vector-files.js'
import { filesIn } from '../../storage/folders.js'
import { ROOT } from '../../support/processes.js'
import { mutateBytes, mutateSafetensors, pick } from '../mutate.js'
import { isTaken } from '../refusals.js'

const MATRIX = npy('<f4', [3, 2], float32(1, 2, 3, 4, 5, 6))
const KEY_FILES = [
  'id\n1\n2\n3\n',
  'cat\t7\ndög\t8\nfish\t9\n',
  '["a", "b", "c"]',
  '{"added_tokens": [{"id": 2, "content": "c"}], "model": {"vocab": {"a": 0, "b": 1}}}',
  npy('<U2', [3], raw(Uint32Array.of(97, 0, 98, 0, 99, 100))),
  npy('<i8', [3], raw(BigInt64Array.of(1n, 2n, 3n))),
]

export function imports() {
  const fixtures = filesIn(join(ROOT, 'test/fixtures/imports')).map((path) => [
    basename(path),
    readFileSync(path),
  ])
  const binaries = [
    ...fixtures.filter(([name]) => /\.(parquet|npz|npy)$|^ids\./.test(name)),
    [
      'words.bin',
      word2vecBinary([
        ['cat', [1, 2]],
        ['dög', [3, 4]],
      ]),
    ],
  ]
  const matrix = save(MATRIX)

  function mutatedFile(random, show) {
    const [name, content] = pick(random, pick(random, [fixtures, binaries]))
    const bytes = (name.startsWith('ids.') ? mutateSafetensors : mutateBytes)(random, content)
    const format = random(6) === 0 ? pick(random, importFormats) : undefined
    return [save(show(random(10) === 0 ? gzipSync(bytes) : bytes), name), { format }]
  }

  function mutatedKeys(random, show) {
    return [matrix, { keys: save(show(mutateBytes(random, pick(random, KEY_FILES))), 'keys') }]
  }

  return (random, show) =>
    isTaken(['INVALID_REQUEST', 'TOO_LARGE'], async () => {
      const { rows, dim } = await loadPath(...(random(6) === 0 ? mutatedKeys : mutatedFile)(random, show))
      assert.ok(rows.every(([key, values]) => key !== undefined && key !== null && values.length === dim))
    })
}
