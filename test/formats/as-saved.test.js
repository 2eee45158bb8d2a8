// Files as pandas, Spark, R, databases and spreadsheets save them. Each gives its rows, or a refusal that says why.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import {
  float32,
  folder,
  load,
  loadPath,
  npy,
  raw,
  refusal,
  safetensors,
  save,
  word2vecBinary,
} from './vector-files.js'

const sample = (name) => fileURLToPath(new URL(`../fixtures/imports/${name}`, import.meta.url))
const VECTORS = [
  [0.5, -1.25, 2],
  [1.5, 0.25, -3],
  [-0.75, 4, 0.125],
]
const under = (...keys) => keys.map((key, row) => [key, VECTORS[row]])
const WORDS = under('cat', 'dog', 'fox')
const IDS = under(101n, 205n, 307n)
const NUMBERED = under(0n, 1n, 2n)
const MATRIX = ['F32', [3, 3], float32(VECTORS)]

/** The three rows under `head`, each written by `line`. */
const text = (head, line) =>
  head + VECTORS.map((v, row) => `${line({ id: IDS[row][0], word: WORDS[row][0], v, row })}\n`).join('')

async function check(t, loading, expected, name) {
  if (expected instanceof RegExp) await t.rejects(loading, refusal(expected), name)
  else t.strictSame(await loading.then(({ rows }) => rows, String), expected, name)
}

async function checkAll(t, cases) {
  for (const [content, expected, options] of cases)
    await check(t, load(content, options), expected, JSON.stringify([String(content).slice(0, 70), options]))
}

function folderOf(files) {
  const path = join(folder, `folder-${folderOf.count++}`)
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(join(path, name, '..'), { recursive: true })
    writeFileSync(join(path, name), content)
  }
  return path
}
folderOf.count = 0

t.test('the sample files', async (t) => {
  for (const [name, expected, options] of [
    ['tab-commas.tsv', IDS],
    ['comma-spaces.csv', IDS],
    ['space-commas.txt', /two separators, space and comma.*--delimiter space/],
    ['space-commas.txt', WORDS, { delimiter: ' ' }],
    ['pandas-index.csv', IDS],
    ['label.csv', /"label" may or may not be.*--vector-column/],
    ['label.csv', WORDS, { vectorColumn: 'e0,e1,e2' }],
    ['label.csv', WORDS, { vectorColumn: '2..4' }],
    ['vector-first.csv', IDS],
    ['numbered.csv', IDS],
    ['joined.csv', IDS],
    ['total.csv', /line 5 has the key "Total"/],
    ['total.csv', IDS, { badKeys: 'skip' }],
    ['null-first.csv', /line 2, column 2.*"NULL"/],
    ['commas.csv', /4 columns, but line 2 has 7/],
    ['spaced.bin', /row 1: the key seems to be "red fox".*space/],
    ['excel-ids.csv', /line 5.*"1.23457E\+17".*rounded/],
    ['two-boms.csv', WORDS],
    ['quoted.txt', WORDS],
    ['backslash.csv', /line 1.*after its closing quote.*Spark/],
    ['matrix.npy', /second column, as "900".*--key-column 1/, { keys: sample('keys-counts.tsv') }],
    ['matrix.npy', WORDS, { keys: sample('keys-counts.tsv'), keyColumn: '1' }],
    ['matrix.npy', IDS, { keys: sample('keys-floats.txt') }],
    ['matrix.npy', /"id" seems to be a header.*2 keys for 3 rows/, { keys: sample('keys-short.txt') }],
    ['int8.safetensors', /"embed.weight" is quantised \(I8\), and "embed.weight_scale"/],
    ['ids.safetensors', IDS],
    ['ids.safetensors', NUMBERED, { noKeys: true }],
    ['tail.safetensors', /16 bytes are extra/],
    ['overlap.safetensors', /"b".*overlaps "w"/],
    ['hole.safetensors', /gap of 8 bytes/],
    ['twice.safetensors', /name twice: "w"/],
    ['list.csv', WORDS],
    ['array.csv', IDS],
    ['pgvector.tsv', IDS],
    ['text.csv', /--key-column and --vector-column/],
    ['text.csv', IDS, { keyColumn: 'id', vectorColumn: 'x,y,z' }],
    ['tensors.tsv', /no keys.*--no-keys/],
    ['tensors.tsv', NUMBERED, { noKeys: true }],
    ['tensors.tsv', WORDS, { keys: sample('metadata.tsv') }],
    ['rows.jsonl', IDS],
    ['rows.parquet', IDS],
    ['matrix.npz', NUMBERED],
    ['parts', IDS],
    ['utf16.tsv', /--encoding utf-16le/],
    ['utf16.tsv', WORDS, { encoding: 'utf-16le' }],
    ['title.csv', IDS],
    ['float-ids.csv', IDS],
    ['phrase.vec', under('cat', 'Gate 11', 'fox')],
    ['blank.vec', under('cat', ' ', 'fox')],
    ['bad-key.vec', /line 5.*not valid UTF-8.*--bad-keys skip or replace/],
    ['bad-key.vec', WORDS, { badKeys: 'skip' }],
    ['bad-key.vec', [...WORDS, ['ab\uFFFD', [1, 2, 3]]], { badKeys: 'replace' }],
    ['padded.npy', /--padded/, { vocab: sample('vocab.json') }],
    ['padded.npy', WORDS, { vocab: sample('vocab.json'), padded: true }],
    ['clean.txt.bz2', /bzip2/],
    ['dots.csv', /line 2.*left out/],
    ['array.pkl', /pickle/],
    ['breaks.csv', /line 6, column 3.*"oops"/],
    ['open-quote.csv', /line 6 opens a quote/],
  ]) {
    await check(t, loadPath(sample(name), options), expected, `${name} ${Object.keys(options ?? {})}`)
  }
})

t.test('JSON keys under a code fence or a comment', async (t) => {
  for (const [content, expected] of [
    ['```json\n{"cat": 0, "dog": 1, "fox": 2}\n```\n', /"```json" stands above its JSON/],
    ['\uFEFF```\r\n["cat","dog","fox"]\r\n```', /"```" stands above its JSON/],
    ['// ids\n{\n"cat":0}', /"\/\/ ids" stands above its JSON/],
    ['```\n{\n[\n', under('```', '{', '[')],
  ]) {
    const vocab = join(folderOf({ vocab: content }), 'vocab')
    await check(t, loadPath(sample('matrix.npy'), { vocab }), expected, JSON.stringify(content))
  }
})

t.test("a spreadsheet's empty rows in a table of keys", async (t) => {
  for (const [content, expected] of [
    ['word,count\ncat,900\ndog,41\nfox,7\n,\n,\n', WORDS],
    ['word;count\r\ncat;900\r\n;\r\ndog;41\r\nfox;7\r\n', WORDS],
    ['word,count\ncat,900\n,\nfox,7\n', /2 keys, but the matrix has 3 rows; blank lines, such as line 3/],
    ['word,count\ncat,900\n,41\nfox,7\n', /line 3 has no key/],
  ]) {
    const loading = loadPath(sample('matrix.npy'), { keys: save(content), keyColumn: 'word' })
    await check(t, loading, expected, JSON.stringify(content))
  }
})

t.test('a vector in one cell', (t) =>
  checkAll(t, [
    [text('', ({ id, v }) => `${id};${v}`), IDS],
    [text('', ({ id, v }) => `${id}|${v.join(' ')}`), IDS],
    [text('', ({ word, v }) => `${word}\t${v.join(' ')}`), WORDS],
    [text('', ({ word, v }) => `${word},${v.join(';')}`), /two separators, comma and semicolon/],
    [text('word,vector\n', ({ word, v }) => `${word},${v.join('|')}`), WORDS],
    [text('', ({ word, v }) => `${word}:${v}`), /two separators, ":" and comma/],
    [text('', ({ word, v }) => `${word}:${v}`), WORDS, { delimiter: ':' }],
    [text('', ({ id, v }) => `${id},"{${v}}"`), IDS],
    [text('', ({ id, v }) => `${id},"${v}"`), IDS],
    [text('', ({ id, v }) => `${id},[${v.join(', ')}]`), IDS],
    [text('', ({ word, v }) => `${word} [${v.join(', ')}]`), WORDS],
    [text('id,v\n', ({ id, v }) => `${id},"(${v.join(', ')})"`), IDS],
    [text('id,v\n', ({ id, v }) => `${id},"[ ${v.join('\n  ')} ]"`), IDS],
    [text('id\tv\n', ({ id, v }) => `${id}\t"[${v.join('\r\n ')}]"`), IDS],
    [text('id,v\n', ({ id, v }) => `${id},"[${v.map((x) => `np.float32(${x})`).join(', ')}]"`), IDS],
    [text('id,v\n', ({ id, v }) => `${id},"tensor([[${v.join(', ')}]], device='cuda:0')"`), IDS],
    [text(',text,n_tokens,id,embedding\n', ({ id, v, row }) => `${row},"a, ""b""\nc",7,${id},"[${v}]"`), IDS],
    [text('text,year,embedding\n', ({ word, v }) => `${word},2020,"[${v}]"`), WORDS],
    [text('a,b,embedding\n', ({ id, word, v }) => `${id},${word},"[${v}]"`), /"a" or "b".*--key-column/],
    [text('id,a,b\n', ({ id, v }) => `${id},"[${v}]","[${v}]"`), /--vector-column/],
    [text('', ({ v }) => `[${v}]`), NUMBERED, { noKeys: true }],
    ['1,0.5 1 2\n2,oops 1 2\n3,0.5 1 2\n', /two separators, comma and space/],
    ['id,v\n1,"[1, 2]"\n2,"[1, 2"\n', /line 3, column 2.*not closed/],
    ['id,v\n1,"[1, 2]"\n2,"[1, 2, 3]"\n', /line 3, column 2.*3 numbers, but line 2 has 2/],
    ['id,v\n1,"[1, 2]"\n2,"[1,,2]"\n', /line 3, column 2.*"" is not a number/],
    ['id,v\n1,"[1, 2]"\n2,\n', /line 3, column 2.*0 numbers/],
    ['id,v\n1,"[[1, 2], [3, 4]]"\n', /line 2, column 2/],
  ]),
)

t.test('columns beside the vector', (t) =>
  checkAll(t, [
    [text('"","id","x","y","z"\n', ({ id, v, row }) => `"${row + 1}",${id},${v}`), IDS],
    [text(',word,0,1,2\n', ({ word, v, row }) => `${row},${word},${v}`), WORDS],
    [text('Unnamed: 0,userId,x,y,z\n', ({ id, v, row }) => `${row * 3},${id},${v}`), IDS],
    [text(',sku,x,y,z\n', ({ id, v, row }) => `${row},${id},${v}`), /--key-column/],
    [text('', ({ id, v, row }) => `${row},${id},${v}`), /--key-column/],
    [text('', ({ id, v, row }) => `${row},${id},${v}`), IDS, { keyColumn: '2', vectorColumn: '3..5' }],
    [text(' id x y z\n', ({ id, v, row }) => `${row} ${id} ${v.join(' ')}`), under('101', '205', '307')],
    [text(',x,y,z\n', ({ v, row }) => `${row},${v}`), NUMBERED],
    [text('x,y,z\n', ({ word, v }) => `${word},${v}`), WORDS],
    [text('x,y,z,id\n', ({ id, v }) => `${v},${id}`), IDS],
    [text('z,y,x,word\n', ({ word, v }) => `${v.toReversed()},${word}`), WORDS],
    [text('id,e1,e10,e2\n', ({ id, v }) => `${id},${v[0]},${v[2]},${v[1]}`), IDS],
    [text('id,x,y,z,remarks\n', ({ id, v, row }) => `${id},${v},${row ? 'checked' : ''}`), IDS],
    [text('id,x,y,z,cluster\n', ({ id, v, row }) => `${id},${v},${row}`), /"cluster".*--vector-column/],
    [text('id,score,e0,e1,e2\n', ({ id, v }) => `${id},0.5,${v}`), /"score".*--vector-column/],
    [text('id,0,1,2,label\n', ({ id, v, row }) => `${id},${v},${row}`), /"label".*--vector-column/],
    [
      text('id,0,1,2,label\n', ({ id, v, row }) => `${id},${v},${row}`),
      IDS,
      { keyColumn: '1', vectorColumn: '0..2' },
    ],
    [text('id,x,y,z\n', ({ id, v }) => `${id},${v}`), NUMBERED, { noKeys: true }],
    [text('', ({ id, v }) => `${id},${v}`), /column 1 may or may not/, { noKeys: true }],
    [text('', ({ id, v }) => `${id},${v}`), /no column "9".*--key-column/, { keyColumn: '9' }],
    ['id,x,y\n1,0.5,NULL\n2,0.5,NULL\n', /line 2, column 3/],
    ['id,x,y\n1,0.5,\n2,0.5,\n', /line 2, column 3/],
    ['id,x,y\n1,0.5,(2)\n2,0.5,(3.5)\n', /line 2/],
  ]),
)

t.test('lines that are no rows', (t) =>
  checkAll(t, [
    [text('Rows,3,,\n,,,\nid,x,y,z\n', ({ id, v }) => `${id},${v}`), IDS],
    [text('Report 2026\n# Made: 12:30\nid,x,y,z\n,-,-,-\n', ({ id, v }) => `${id},${v}`), IDS],
    [text('word,vector\n', ({ word, v }) => `${word},${v}`), WORDS],
    [text('sku,0,1,2\n', ({ id, v }) => `${id},${v}`), IDS],
    [text('title,0,1,2\n', ({ word, v }) => `${word},${v}`), /--header or --no-header/],
    [text('0,1,2,3\n', ({ id, v }) => `${id},${v}`), /--header or --no-header/],
    [text('0,1,2\n', ({ v }) => v.map((x) => x.toFixed(3))), NUMBERED, { noKeys: true }],
    [text('', ({ word, v }) => `\uFEFFword,x,y,z\r\n${word},${v}`), WORDS],
    [text('', ({ word, v }) => `\uFEFF${word} ${v.join(' ')}`), WORDS],
    [text('word,x,y,z\nhen,,,\n', ({ word, v }) => `${word},${v}`), /line 2, column 2/],
    [text('hen,NA,NA,NA\n', ({ word, v }) => `${word},${v}`), /line 1, column 2/],
    [text('7,,,\n', ({ id, v }) => `${id},${v}`), /line 1/],
    [`${text('', ({ id, v }) => `${id},${v}`)}Summe,1,2,3\n`, /line 4 has the key "Summe"/],
    [`${text('', ({ word, v }) => `${word},${v}`)}Total,1.25,3,-0.875\n`, /line 4, "Total", sums up/],
    [`${text('', ({ word, v }) => `${word},${v}`)}total,1,2,3\n`, [...WORDS, ['total', [1, 2, 3]]]],
    ['id,x,y\n1,0,5,2,5\n', /3 columns, but line 2 has 5/],
    ['<!DOCTYPE html>\n<title>502</title>\n', /web page/],
  ]),
)

t.test('keys as they were saved', (t) =>
  checkAll(t, [
    [text('', ({ id, v }) => [Number(id), ...v].map((x) => x.toExponential(18)).join(' ')), IDS],
    [text('', ({ v }) => v.map((x) => x.toExponential(18)).join(' ')), /--no-keys/],
    [text('', ({ v }) => v.map((x) => x.toExponential(18)).join(' ')), NUMBERED, { noKeys: true }],
    [text('', ({ word, v }) => ` ${word}  , ${v.join(' , ')}`), WORDS],
    [text('', ({ row, v }) => `item ${row},${v}`), under('item 0', 'item 1', 'item 2')],
    [text('', ({ id, v }) => `auth0|${id},${v}`), under('auth0|101', 'auth0|205', 'auth0|307')],
    ['id,x\n1,0.5\n9007199254740992.0,1\n', /line 3.*rounded/],
    ['id,x\n1,0.5\n1.23457E+11,1\n', /line 3.*rounded/],
    ['id,x\n999,0.5\n"1,000",1\n', /line 3.*"1,000" is not a 64-bit/],
    ['id,x\n1,0.5\nNULL,1\n2,1\n', /line 3 has the key "NULL"/],
    ['a,"1,234"\nb,"2,500"\n', /line 1.*decimal mark or part thousands/],
    [Buffer.from('caf\xe9 \x80,1\n', 'latin1'), [['café €', [1]]], { encoding: 'windows-1252' }],
    ['3 3\nArea 51 b 0.5 -1.25 2\n\t 1.5 0.25 -3\n1 2 -0.75 4 0.125\n', under('Area 51 b', '\t', '1 2')],
    ['1 2\nWeb 2.0 0.1250 -0.5000\n', [['Web 2.0', [0.125, -0.5]]]],
    ['2 2\ncat 0.5 1\ndog 1.5 0.25 -3\n', /line 3 has 3 numbers.*--format word2vec/],
    ['1 2\ndog 1.5 0.25 -3\n', [['dog 1.5', [0.25, -3]]], { format: 'word2vec' }],
    [word2vecBinary(under('cat', 'new york city', 'fox')), /row 2: the key seems to be "new york"/],
    [word2vecBinary(under('cat', 'dog', 'Gate 11'), ''), /row 3: the key seems to be "Gate 11"/],
  ]),
)

t.test('--keys with any format, and from any table', async (t) => {
  const matrix = readFileSync(sample('matrix.npy'))
  const keys = (content, more) => ({ keys: save(content), ...more })
  await checkAll(t, [
    [readFileSync(sample('phrase.vec')), IDS, keys('101\n205\n307\n')],
    [readFileSync(sample('rows.parquet')), WORDS, keys('["cat", "dog", "fox"]')],
    [readFileSync(sample('rows.jsonl')), /2 keys, but the matrix has 3 rows/, keys('cat\ndog\n')],
    [readFileSync(sample('tensors.tsv')), WORDS, keys('animal\ncat\ndog\nfox\n', { header: true })],
    [matrix, /second column/, keys('cat 900\ndog 41\nfox 7\n')],
    [matrix, /second column/, keys(',0\n0,cat\n1,dog\n2,fox\n')],
    [matrix, WORDS, keys('n,word\n0,cat\n1,dog\n2,fox\n', { keyColumn: 'word' })],
    [matrix, WORDS, keys('0, cat\n1, dog\n2, fox\n', { keyColumn: '2' })],
    [matrix, WORDS, keys('cat ,0\ndog ,1\nfox ,2\n', { keyColumn: '1' })],
    [matrix, /blank lines, such as line 2/, keys('cat\n\nfox\n', { padded: true })],
    [matrix, WORDS, keys('"word"\n"cat"\n"dog"\n"fox"\n')],
    [matrix, WORDS, keys(Buffer.from('\uFEFFcat\r\ndog\r\nfox', 'utf16le'), { encoding: 'utf-16le' })],
    [matrix, under('item 1', 'item 2', 'item 3'), keys('item 1\nitem 2\nitem 3\n')],
    [matrix, /"word" seems to be a header/, keys('word\ncat\ndog\n')],
    [matrix, under('word', 'cat', 'dog'), keys('word\ncat\ndog\n', { header: false })],
    [matrix, [WORDS[0], WORDS[2]], keys(Buffer.from('cat\n\xff\nfox\n', 'latin1'), { badKeys: 'skip' })],
  ])
})

t.test('JSON Lines', (t) =>
  checkAll(t, [
    [text('\uFEFF', ({ id, v }) => `{"vector": [${v}], "text": "a", "tags": ["b"], "id": ${id}}`), IDS],
    [text('', ({ word, v }) => JSON.stringify({ word, data: { embedding: v.map(String) } })), WORDS],
    [text('', ({ id, v }) => `{"id": ${id}, "0": ${v[0]}, "1": ${v[1]}, "2": ${v[2]}}`), IDS],
    [text('', ({ id, v }) => `{"id": ${id}.0, "embedding": "[${v}]"}`), IDS],
    ['{"id": 18446744073709551615, "v": [NaN, -Infinity]}', [[2n ** 64n - 1n, [NaN, -Infinity]]]],
    ['{"id": 1, "v": [1]}\n{"id": 1.5e17, "v": [1]}', /line 2.*rounded/],
    ['{"id": 1, "v": [1, 2]}\n\n{"id": 2, "v": [null, 2]}', /line 3, "v": null is not a number/],
    ['{"id": 1, "v": [1, 2]}\n{"id": 2}', /line 2, "v": null is not a list/],
    ['{"id": 1, "v": [1, 2]}\n{"v": [1, 2]}', /line 2 has no key/],
    ['{"id": 1, "v": [1e39]}', /line 1.*too large/],
    ['{"id": 1, "v": [1]}\n{"id": 2, "v": [', /line 2.*not a whole JSON object/],
    ['[{"id": 1, "v": [1]}]', /line 1.*lines=True/],
    [Buffer.from('{"id": "caf\xe9", "v": [1]}', 'latin1'), /line 1.*not valid UTF-8/],
  ]),
)

t.test('tensors beside the vectors', (t) => {
  const integers = ['I64', [3], raw(BigInt64Array.of(101n, 205n, 307n))]
  const damaged = readFileSync(sample('matrix.npz'))
  damaged[200] ^= 1
  return checkAll(t, [
    [safetensors({ w: MATRIX, sku: integers }), /--key-column "sku".*--no-keys/],
    [safetensors({ w: MATRIX, sku: integers }), IDS, { keyColumn: 'sku', vectorColumn: 'w' }],
    [safetensors({ w: MATRIX, position_ids: integers }), NUMBERED],
    [safetensors({ qweight: ['I32', [3, 3], MATRIX[2]], scales: MATRIX }), /"qweight" is quantised/],
    [damaged, /checksum/],
    [readFileSync(sample('rows.parquet')).subarray(0, -9), /Parquet data is damaged/],
  ])
})

t.test('folders', async (t) => {
  const [first, second] = ['id,x,y,z\n101,0.5,-1.25,2\n205,1.5,0.25,-3\n', 'id,x,y,z\n307,-0.75,4,0.125\n']
  const slice = (from, to) => npy('<f4', [to - from, 3], float32(VECTORS.slice(from, to)))
  const model = {
    'config.json': '{}',
    'model.safetensors': safetensors({
      'embeddings.position_embeddings.weight': MATRIX,
      'embeddings.word_embeddings.weight': ['F32', [4, 3], float32(VECTORS, [0, 0, 0])],
    }),
    'vocab.txt': 'cat\ndog\nfox\n',
  }
  for (const [files, expected, options] of [
    [{ 'day=1/a': first, 'day=2/a': second, 'day=2/.a.crc': 'crc', empty: '', header: 'id,x,y,z\n' }, IDS],
    [{ 'part-2.npy': slice(0, 1), 'part-10.npy': slice(1, 3) }, NUMBERED],
    [{ a: first, b: 'id,x,y\n7,0.5,1\n' }, /\/b: it has the dim 2, but .*\/a has 3/],
    [{ a: first, b: 'id,u,v,w\n7,0.5,1,2\n' }, /\/b: it has the columns "u,v,w"/],
    [{ a: first, b: `${second}9,1,oops,3\n` }, /\/b: line 3, column 3/],
    [{ a: first, 'README.md': 'Some words\n' }, /README.md/],
    [{ 'x-00000-of-00002.csv': first }, /2 parts, but it has 1/],
    [{ a: first, '_temporary/0': '' }, /has not finished/],
    [{ _SUCCESS: '' }, /no files/],
    [model, WORDS],
    [{ ...model, 'vocab.txt': 'cat\n \nfox\n' }, /blank lines, such as line 2/],
    [
      {
        'model.safetensors.index.json': '{"weight_map": {"a": "1"}}',
        1: 'version https://git-lfs.github.com',
      },
      /\/1: .*git lfs pull/,
    ],
    [model, NUMBERED, { tensor: 'embeddings.position_embeddings.weight' }],
    [{ 'config.json': '{}', 'pytorch_model.bin': '' }, /save it as safetensors/],
  ]) {
    await check(t, loadPath(folderOf(files), options), expected, Object.keys(files).join())
  }
})

t.test('what the table cannot hold is refused with its place', async (t) => {
  const half = npy('<f2', [2, 1], raw(Uint16Array.of(0x3c00, 0x7c00)))
  await checkAll(t, [
    ['a 1\nb 70000\n', /line 2 holds 70000, which is too large for float16/, { dtype: 'float16' }],
    [half, /row 1 holds Infinity; why/, { onlyFinite: 'why' }],
  ])
})
