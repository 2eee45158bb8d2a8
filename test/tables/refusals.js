// Bad definitions and bad batches are refused, and no table changes.
import { refused, scanAll } from './forms.js'
import { nameOfNew, range } from './samples.js'

const sgd = { type: 'sgd', lr: 1 }

async function badDefinitions(t, rank) {
  for (const [fields, detail] of [
    [{ dtype: 'int4', dim: 3 }, /must be even/],
    [{ init: { type: 'uniform', low: 1 } }, /lacks "high"/],
    [{ init: { type: 'uniform', low: 1, high: 0 } }, /not be above init.high/],
    [{ init: { type: 'normal', mean: 0, std: 1, value: 1 } }, /has "value"/],
    [{ init: { type: 'normal', mean: 0, std: -1 } }, /std/],
    [{ init: { type: 'constant', value: 70_000 }, dtype: 'float16' }, /within 65504/],
    [{ optimizer: { type: 'sgd' } }, /lacks the field "lr"/],
    [{ optimizer: { ...sgd, eps: 1 } }, /has "eps"/],
    [{ optimizer: { type: 'adam', lr: 1, beta1: 1 } }, /beta1/],
    [{ optimizer: { type: 'lion', lr: 1 } }, /type/],
    [{ ttlMs: 0 }, /ttlMs/],
    [{ keyType: 'index', rows: 5, maxRows: 2 }, /keeps all its rows/],
  ])
    refused(
      t,
      await rank.put('/v1/tables/bad', { dim: 2, keyType: 'uint64', ...fields }),
      400,
      'INVALID_REQUEST',
      detail,
    )
  t.equal((await rank.get('/v1/tables/bad')).status, 404)
}

async function badCalls(t, rank, ways) {
  const keys = range(8)
  const ones = keys.map(() => [1, 1])
  const made = []
  const make = async (fields) => {
    made.push(await nameOfNew(rank, { dim: 2, keyType: 'uint64', durable: false, ...fields }, keys, ones))
    return made.at(-1)
  }
  const [good, plain, half, int8, int4, adam, index] = [
    await make({ optimizer: sgd }),
    await make({}),
    await make({ dtype: 'float16', optimizer: sgd }),
    await make({ dtype: 'int8', optimizer: sgd }),
    await make({ dtype: 'int4' }),
    await make({ optimizer: { type: 'adam', lr: 1 } }),
    await make({ keyType: 'index', rows: 8, optimizer: sgd }),
  ]
  const wide = await nameOfNew(rank, { dim: 3, keyType: 'uint64', durable: false })
  const contents = () => Promise.all(made.map((name) => scanAll(rank, `/v1/tables/${name}`)))
  const before = await contents()

  // The first table and the first bag are good, and have keys on every rank.
  const batch = (other, more) => ({
    tables: [good, other],
    values: [...keys, 1, 2],
    lengths: [8, 0, 1, 1],
    ...more,
  })
  const lookup = (other, more) => ['features/lookup', undefined, batch(other, more)]
  const ending = (...last) => ({ gradients: [[1, 1, 1, 1], last] })
  const gradient = (other, more) => [
    'features/gradient',
    undefined,
    batch(other, { ...ending(1, 1, 1, 1), ...more }),
  ]
  const write = (table, last, more) => ['write', table, { keys, vectors: ones.with(7, last), ...more }]
  const weights = (last) => ({ weights: [...Array(9).fill(1), last] })
  for (const [request, detail, code = 'INVALID_REQUEST'] of [
    [lookup(good, { lengths: [8, 0, 1, 2] }), /add up to 11, but there are 10 values/],
    [lookup(good, { lengths: [8, 1, 1] }), /3 lengths for 2 tables/],
    [lookup(good, { lengths: [8, 3, -1, 0] }), /lengths\[2\]/],
    [lookup(good, { weights: [1] }), /10 keys and 1 weights/],
    [lookup(good, { ...weights(1), pooling: 'mean' }), /"sum" only/],
    [lookup(wide, { pooling: 'none' }), /tables of one dim/],
    [lookup(good, { pooling: 'none', missing: 'skip' }), /needs pooling/],
    [lookup(plain, { missing: 'init' }), /has none/],
    [lookup('absent'), /absent/, 'NOT_FOUND'],
    [
      lookup(plain, { values: [...keys, 1, 99] }),
      new RegExp(`values\\[9\\] is 99, which ${plain}`),
      'KEY_NOT_FOUND',
    ],
    [lookup(index, { values: [...keys, 1, 8] }), /values\[9\] is 8/, 'OUT_OF_RANGE'],
    [gradient(good, { lengths: [8, 0, 1, 0] }), /add up to 9/],
    [gradient(good, { gradients: [[1, 1, 1, 1]] }), /2 samples and 1 gradients/],
    [gradient(good, { gradients: ones.slice(0, 2) }), /sum of the tables' dims is 4/],
    [gradient(good, { pooling: 'max' }), /pooling/],
    [gradient(good, ending(1, 1, 1, 'NaN')), /gradients\[1\]\[3\] is NaN/],
    [gradient(index, ending('-Infinity', 1, 1, 1)), /gradients\[1\]\[0\] is -Infinity/],
    [gradient(good, weights('Infinity')), /weights\[9\] is Infinity/],
    [gradient(index, { ...ending(1, 1, 1, 3e38), scale: 2 }), /once they are summed and scaled/],
    [gradient(index, { ...ending(1, 1, 1, 3e38), lr: 2 }), /the key 2 would not be finite in float32/],
    [gradient(half, ending(1, 1, 1, 70_000)), /would not be finite in float16/],
    [gradient(adam, { ...ending(1, 1, 1, 1e30), step: 1 }), /optimizer's state/],
    [gradient(adam), /adam needs "step"/],
    [gradient(plain), new RegExp(`${plain} has no optimizer`)],
    [gradient(int8), /cannot take a gradient/, 'UNSUPPORTED'],
    [gradient(index, { values: [...keys, 1, -1] }), /values\[9\] is -1/, 'OUT_OF_RANGE'],
    [gradient(good, { values: [...keys, 1, 99], missing: 'error' }), /values\[9\] is 99/, 'KEY_NOT_FOUND'],
    [write(good, [1, 'NaN'], { mode: 'gradient' }), /vectors\[7\]\[1\] is NaN/],
    [write(good, [1, 1], { lr: 1 }), /lr goes with "mode": "gradient"/],
    [write(plain, [1, 1], { mode: 'gradient' }), /no optimizer/],
    [write(index, [1, 1], { mode: 'insert' }), /none to insert/],
    [write(int8, [1, 1], { mode: 'add' }), /cannot take an add/, 'UNSUPPORTED'],
    [write(int8, [1, 'NaN']), /vectors\[7\]\[1\] is NaN/],
    [write(int8, [-3e38, 3e38]), /vectors\[7\] would not read back finite/],
    [write(int4, [0, 1e6]), /vectors\[7\] would not read back finite/],
    [write(int4, [7e4, 7e4]), /vectors\[7\] would not read back finite/],
    [['nearest', good, { keys, vectors: ones }], /either "vectors" or "keys"/],
    [['nearest', good, { vectors: [[1, 1, 1]] }], /dim is 2/],
    [['nearest', good, { vectors: [[1, 'NaN']] }], /vectors\[0\]\[1\] is NaN/],
    [
      ['nearest', good, { keys: [1, 99] }],
      /^keys\[1\] is 99, which the table does not have$/,
      'KEY_NOT_FOUND',
    ],
    [['nearest', good, { keys, k: 0 }], /k /],
    [['nearest', good, { keys, k: 2 ** 15 + 1 }], /nearestResults/, 'TOO_LARGE'],
    [['nearest', good, { keys: Array(4097).fill(1) }], /nearestQueries/, 'TOO_LARGE'],
  ]) {
    const outcome = ['write', 'features/gradient'].includes(request[0]) ? { outcome: 'none' } : {}
    for (let form = 0; form < 2; form++)
      await t.rejects(ways.any(...request), { code, detail, ...outcome }, `${request[0]}: ${detail}`)
  }
  t.strictSame(await contents(), before)
}

async function patches(t, first, last) {
  const definition = { dim: 1, keyType: 'uint64', optimizer: sgd }
  const path = `/v1/tables/${await nameOfNew(first, definition)}`
  const patch = (fields) => last.request('PATCH', path, fields)
  for (const fields of [
    { dim: 2 },
    { ttlMs: 0 },
    { optimizer: { lr: -1 } },
    { optimizer: { type: 'adam', lr: 1 } },
  ])
    refused(t, await patch(fields), 400, 'INVALID_REQUEST')
  const changed = { optimizer: { type: 'sgd', lr: 0.25 }, ttlMs: 3_600_000, maxRows: 1000 }
  t.has((await patch({ ...changed, optimizer: { lr: 0.25 } })).body, changed)
  await first.must('POST', `${path}/write`, { keys: [1], vectors: [[-1]], mode: 'gradient' })
  t.strictSame(await last.must('POST', `${path}/lookup`, { keys: [1] }), { vectors: [[0.25]] })

  t.has(await first.put(path, { ...definition, optimizer: { type: 'sgd' } }), { status: 200, body: changed })
  t.equal((await first.put(path, { ...definition, ...changed })).status, 200)
  refused(t, await first.put(path, definition), 409, 'CONFLICT')
  const { body } = await patch({ ttlMs: null })
  t.strictSame([body.ttlMs, body.maxRows], [undefined, 1000])
}

export async function refusals(t, { ranks }, ways) {
  await t.test('bad definitions', (t) => badDefinitions(t, ranks.at(-1)))
  await t.test('bad features, gradients and queries change nothing', (t) => badCalls(t, ranks[0], ways))
  await t.test('PATCH changes what it may, and a PUT that leaves that out repeats', (t) =>
    patches(t, ranks[0], ranks.at(-1)),
  )
}
