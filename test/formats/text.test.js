import { gzipSync } from 'node:zlib'
import t from 'tap'
import { folder, load, loadPath, refusal, rowsOf, word2vecBinary } from './vector-files.js'

const animals = [
  ['cat', [0.5, -1.25]],
  ['dög', [3, 4]],
]

t.test('text as people save it gives the rows of the clean file', async (t) => {
  const clean = {
    glove: 'cat 0.5 -1.25\ndög 3 4\n',
    word2vec: '2 2\ncat 0.5 -1.25\ndög 3 4\n',
    csv: 'cat,0.5,-1.25\ndög,3,4\n',
    tsv: 'cat\t0.5\t-1.25\ndög\t3\t4\n',
  }
  const habits = {
    clean: (text) => text,
    'a byte order mark': (text) => `\uFEFF${text}`,
    CRLF: (text) => text.replaceAll('\n', '\r\n'),
    CR: (text) => text.replaceAll('\n', '\r'),
    'blank lines': (text) => `\n${text.replaceAll('\n', '\n \n\n')}`,
    'trailing spaces': (text) => text.replaceAll('\n', '  \n'),
    'no last newline': (text) => text.trimEnd(),
    exponents: (text) => text.replace('0.5', '+5E-1').replace('3', '3.'),
    gzip: (text) => gzipSync(`\uFEFF${text}`),
  }
  for (const [format, text] of Object.entries(clean)) {
    for (const [habit, change] of Object.entries(habits)) {
      const loaded = await load(change(text))
      t.strictSame([loaded.format, loaded.rows, loaded.notices], [format, animals, []], `${format}, ${habit}`)
    }
  }
})

t.test('other spellings of the same rows', async (t) => {
  for (const text of [
    'word x y\ncat 0.5 -1.25\ndög 3 4',
    '  cat   0.5 -1.25\n  dög\t3 4',
    'My vectors\n\nword,dim 1,dim 2\ncat,0.5,-1.25\ndög,3,4',
    ',0,1\ncat,0.5,-1.25\ndög,3,4',
    'token,0,1\ncat,0.5,-1.25\ndög,3,4',
    'word\t1\t2\n"cat"\t0.5\t-1.25\n"dög"\t3\t4',
    '"cat","0.5","-1.25"\n"dög","3","4"',
    'cat, 0.5, -1.25,\n,,,\ndög, 3, 4,',
    'sep=;\ncat;0,5;-1,25\ndög;3;4',
    'cat 0,5 -1,25\ndög 3,0 4,0',
    'cat|0.5|-1.25\ndög|3|4',
  ]) {
    t.strictSame(await rowsOf(text), animals, JSON.stringify(text))
  }
})

t.test('keys are kept exactly', async (t) => {
  const keysOf = async (content) => (await rowsOf(content)).map(([key]) => key)
  t.strictSame(await rowsOf('a 1 2\n. . . 3 4\n'), [
    ['a', [1, 2]],
    ['. . .', [3, 4]],
  ])
  t.strictSame(await rowsOf('. . . 3 4\na 1 2\n'), [
    ['. . .', [3, 4]],
    ['a', [1, 2]],
  ])
  t.strictSame(await rowsOf('1 2\n\u00a0 0.5 0.25 \n'), [['\u00a0', [0.5, 0.25]]])
  const odd = [',', '"', '#', '1,000,000', '0.5', 'nan', '\u0085', '\u2028', '\uFEFF', '__proto__', ';', '{']
  t.strictSame(await keysOf(odd.map((key) => `${key} 1 2\n`).join('')), odd, 'GloVe')
  t.strictSame(await keysOf(odd.map((key) => `${key}\t1\t2\n`).join('')), odd, 'TSV')
  t.strictSame(await keysOf('"a,""b""",1\n"two\r\nlines",2\n5" disk,3\n the,4'), [
    'a,"b"',
    'two\r\nlines',
    '5" disk',
    ' the',
  ])
  t.strictSame(await keysOf('route 66\t1\t2\n'), ['route 66'])
})

t.test('a column of integers is uint64 ids, unless told otherwise', async (t) => {
  const ids = 'id,x\n18446744073709551615,1\n-2,2\n0,3\n'
  t.strictSame(await rowsOf(ids), [
    [2n ** 64n - 1n, [1]],
    [2n ** 64n - 2n, [2]],
    [0n, [3]],
  ])
  t.equal((await rowsOf(ids, { keyType: 'string' }))[1][0], '-2')
  t.match(await load('"7",1\r\n,\r\n\r\n8,2'), { keyType: 'uint64', notices: { length: 0 } })
  t.match(await load('7,1\n007,2\n'), { keyType: 'string', notices: [/line 2 is not an integer/] })
  t.match(await load('18446744073709551616,1\n'), { keyType: 'string' })
  t.strictSame(await rowsOf('1 1\n7 0.5\n', { keyType: 'uint64' }), [[7n, [0.5]]])
  await t.rejects(
    load('7,1\ncat,2\n', { keyType: 'uint64' }),
    refusal(/line 2: the key "cat" is not a 64-bit/),
  )
})

t.test('what is ambiguous is refused, and a flag settles it', async (t) => {
  const numbered = 'id,0,1\n5,3,4\n'
  await t.rejects(load(numbered), refusal(/line 1 may be a header.*--header or --no-header/))
  t.strictSame(await rowsOf(numbered, { header: true }), [[5n, [3, 4]]])
  t.equal((await rowsOf(numbered, { header: false })).length, 2)

  await t.rejects(load('1 2\n3 4\n'), refusal(/line 2 has 1 number.*--format glove/))
  t.strictSame(await rowsOf('1 2\n3 4\n', { format: 'glove' }), [
    ['1', [2]],
    ['3', [4]],
  ])

  await t.rejects(load('0.5,0.25\n0.75,1\n'), refusal(/line 1 .*seem to have no keys/))
  t.equal((await rowsOf('0.5,0.25\n0.75,1\n', { keyType: 'string' })).length, 2)
})

t.test('a broken file is refused with its line and the cause', async (t) => {
  for (const [content, message] of [
    ['', /the file is empty/],
    ['\n \n', /has no rows/],
    ['just some words\n', /line 1 has no numbers/],
    ['a 1 2\n\nb 3\n', /line 3 has 1 number after the key "b", but line 1 \("a"\) has 2/],
    ['a 1 2\r\nb 3 4 5\r\n', /line 2 has 3 numbers/],
    ['a 1 2\nb 3 0x10\n', /line 2: "0x10" is not a number/],
    ['a 1 2\nb 3 1e39\n', /line 2: "1e39" is too large for float32/],
    ['a 1 2\nb 1e999 3\n', /line 2: "1e999" is too large/],
    [Buffer.from('a 1\ncaf\xe9 2\n', 'latin1'), /line 2: the key .* is not valid UTF-8/],
    [Buffer.from('a,1\ncaf\xe9,2\n', 'latin1'), /line 2: the key .* is not valid UTF-8/],
    [Buffer.from('\uFEFFa 1 2\n', 'utf16le'), /--encoding utf-16le/],
    [`${'k'.repeat(16385)} 1\n`, /line 1: the key .* is longer than 16384 bytes/],
    [`a${' 1'.repeat(65537)}\n`, /65537 values/],
    ['a'.repeat(5_000_000), /line 1 is longer than/],
    ['3 2\na 1 2\nb 3 4\n', /promises 3 rows, but the file ends after 2/],
    ['1 2\na 1 2\nb 3 4\n', /line 3 is one too many/],
    ['1 1\na x.yz\n', /line 2: "x.yz" is not a number/],
    ['1 999999999999\na 1\n', /999999999999 values/],
    ['a,1,2\r\n\r\nb,,4\r\n', /line 3, column 2: "" is not a number/],
    ['a,1,2\nb,3\n', /line 2 has 1 number/],
    ['a,1,2\n,3,4\n', /line 2 has no key/],
    ['a,1,2\n\n"b,3,4\nc,5,6\n', /line 3 opens a quote that is never closed/],
    ['a,1,2\n",3,4\nc,5,6\n",7,8\n', /line 2 opens a quote that takes whole rows/],
    ['word\tx\n"two\nlines"\t1\nb\t2\n', /line 2 quotes a line break/],
    ['"two\nlines"\t1\nb\t2\n', /line 1 quotes a line break/],
    ['a;0.5;1\nb;1,234;2\n', /line 2, column 2: "1,234" differs from the decimal mark/],
    [gzipSync('a 1 2\nb 3 4\n').subarray(0, -6), /gzip data is damaged or cut short/],
    [Buffer.from([0xba, 0x16, 0x4f, 0x2f, 12, 0, 0, 0, 5]), /fastText model.*\.vec/],
    ['version https://git-lfs.github.com/spec/v1\nsize 12\n', /git lfs pull/],
  ]) {
    await t.rejects(load(content), refusal(message), String(message))
  }
  await t.rejects(loadPath(`${folder}/absent`), refusal(/cannot read .*absent.*no such file/))
  await t.rejects(loadPath('/dev/null'), refusal(/pipe or device/))
  await t.rejects(load('1 1\na 1\n', { keyColumn: '1' }), refusal(/--key-column is for.*word2vec/))
})

t.test('NaN and infinity are kept, with one notice', async (t) => {
  const { rows, notices } = await load('a 1 2\nb nan -inf\nc Infinity 0\n')
  t.strictSame(rows.slice(1), [
    ['b', [NaN, -Infinity]],
    ['c', [Infinity, 0]],
  ])
  t.match(notices, { length: 1, 0: /line 2 holds NaN/ })
})

t.test('word2vec binary', async (t) => {
  for (const ending of ['\n', '']) {
    t.match(await load(word2vecBinary(animals, ending)), { format: 'word2vec-binary' })
    t.strictSame(await rowsOf(word2vecBinary(animals, ending)), animals)
    t.strictSame(await rowsOf(gzipSync(word2vecBinary(animals, ending))), animals)
  }
  await t.rejects(load(word2vecBinary(animals).subarray(0, -3)), refusal(/cut short in row 2/))
  const cutKey = word2vecBinary([animals[0], [Buffer.from([0x7a, 0xc3]), [1, 2]]])
  await t.rejects(load(cutKey), refusal(/row 2: the key .* is not valid UTF-8/))
})

t.test('rows and line numbers hold across reads and batches', async (t) => {
  const rows = Array.from({ length: 40_000 }, (_, row) => [`é${row}`, [row, -row / 4 - 1]])
  const text = rows.map(([key, values]) => `${key} ${values.join(' ')}\r\n`).join('')
  for (const content of [text, gzipSync(text), text.replaceAll(' ', ','), word2vecBinary(rows, '')]) {
    t.ok(JSON.stringify(await rowsOf(content)) === JSON.stringify(rows))
  }
  // One of the two puts a CRLF astride the end of the first read.
  for (const start of ['a 1', 'a 12']) {
    await t.rejects(load(`${start}${'\r\n'.repeat(200_000)}b\r\n`), refusal(/line 200001 has 0 numbers/))
  }
})
