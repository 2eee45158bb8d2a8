// Keyed gradients land once on each of several tables. Rows start from their `init`, and keep their optimizer's state.
import { range, sum } from '../numbers.js'

const DIM = 2
const keys = range(8)
const TOLERANCE = 1e-3

/** Each gives a row's step for the gradient `g`, and changes the row's `state`. */
const OPTIMIZERS = {
  sgd: (state, g) => g,
  adagrad: ({ squares }, g) => g.map((each, at) => each / Math.sqrt((squares[at] += each ** 2))),
  'rowwise-adagrad'({ squares }, g) {
    squares[0] += sum(g.map((each) => each ** 2)) / DIM
    return g.map((each) => each / Math.sqrt(squares[0]))
  },
  adam: ({ means, squares }, g, step) =>
    g.map((each, at) => {
      means[at] += 0.1 * (each - means[at])
      squares[at] += 0.001 * (each ** 2 - squares[at])
      return ((Math.sqrt(1 - 0.999 ** step) / (1 - 0.9 ** step)) * means[at]) / Math.sqrt(squares[at])
    }),
}
const types = Object.keys(OPTIMIZERS)
const tables = types.map((type) => `trained-${type}`)
const fresh = (values) => ({ values, means: values.map(() => 0), squares: values.map(() => 0) })
/** Every table gets the same bags. */
const batchOf = (bags) => ({
  tables,
  values: tables.flatMap(() => bags.flat()),
  lengths: tables.flatMap(() => bags.map(({ length }) => length)),
  missing: 'init',
})

export async function training(ranks) {
  const initial = []
  for (const [seed, type] of types.entries()) {
    const [path, init] = [`/v1/tables/${tables[seed]}`, { type: 'normal', mean: 0, std: 1, seed }]
    await ranks[0].must('PUT', path, { dim: DIM, keyType: 'uint64', init, optimizer: { type, lr: 1 } })
    initial.push((await ranks[0].must('POST', `${path}/lookup`, { keys, missing: 'init' })).vectors)
  }
  /** By table and key. */
  const rows = initial.map((vectors) => vectors.map(fresh))
  let step = 0

  async function train(user) {
    const [first, count] = [user.random(keys.length), 1 + user.random(keys.length)]
    const trained = range(count).map((at) => (first + at) % keys.length)
    const bags = [trained.slice(0, 2), trained.slice(2)]
    const gradients = bags.map(() => range(tables.length * DIM).map(() => user.pick([-3, -2, -1, 1, 2, 3])))
    await user.land('/v1/features/gradient', { ...batchOf(bags), gradients, step: ++step })
    for (const [table, type] of types.entries()) {
      for (const [sample, bag] of bags.entries()) {
        for (const row of bag.map((key) => rows[table][key])) {
          const change = OPTIMIZERS[type](row, gradients[sample].slice(table * DIM, (table + 1) * DIM), step)
          row.values = row.values.map((value, at) => value - change[at])
        }
      }
    }
  }

  async function forget(user) {
    const [table, key] = [user.random(tables.length), user.pick(keys)]
    await user.land(`/v1/tables/${tables[table]}/delete`, { keys: [key] })
    rows[table][key] = fresh(initial[table][key])
  }

  /** A bag for each key, and one of all. */
  async function check(user) {
    const bags = [...keys.map((key) => [key]), keys]
    const { result } = await user.ask('POST', '/v1/features/lookup', batchOf(bags))
    if (!result) return false
    for (const [table, name] of tables.entries()) {
      const read = result.vectors.map((vector) => vector.slice(table * DIM, (table + 1) * DIM))
      const expected = bags.map((bag) =>
        range(DIM).map((at) => sum(bag.map((key) => rows[table][key].values[at]))),
      )
      if (!expected.flat().every((value, at) => Math.abs(value - read.flat()[at]) < TOLERANCE))
        user.found('wrong trained row', { name, step, read, expected })
      // So that roundings do not add up.
      for (const key of keys) rows[table][key].values = read[key]
    }
    return true
  }

  async function round(user) {
    await (user.random(8) === 0 ? forget : train)(user)
    return check(user)
  }

  return [{ name: 'training steps', round, pauseMs: 1000 }]
}
