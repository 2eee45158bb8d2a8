// Writes and lookups: no row is torn, invented, or older than the last write that was acknowledged.
import { decode, encode } from '../../conformance/elements.js'
import { range } from '../numbers.js'

const WRITERS = 2
const KEYS_PER_WRITER = 24
const DIM = 64
const TABLE = '/v1/tables/rows'

const rowOf = (key, version) => [key, ...Array(DIM - 1).fill(version)]

function rowsIn(bytes) {
  const values = decode('float32', bytes)
  return range(values.length / DIM).map((row) => values.slice(row * DIM, (row + 1) * DIM))
}

/** Each gives the rows, or undefined. */
const LOOKUPS = {
  async json(user, via, keys) {
    return (await user.ask('POST', `${TABLE}/lookup`, { keys }, { via })).result?.vectors
  },
  async bytes(user, via, keys) {
    const { result } = await user.ask('POST', `${TABLE}/lookup`, encode('uint64', keys), { via })
    return result && rowsIn(result)
  },
  async 'rpc text'(user, via, keys) {
    return (await user.call({ call: 'lookup', table: 'rows', body: { keys } }, { via })).result?.vectors
  },
  async 'rpc tensors'(user, via, keys) {
    const tensors = { keys: { dtype: 'U64', shape: [keys.length], data: encode('uint64', keys) } }
    const reply = await user.call({ call: 'lookup', table: 'rows', body: {} }, { via, tensors })
    return reply.result && rowsIn(reply.tensors.get('vectors').data)
  },
}

function someKeys({ random }, first, count) {
  return [...new Set(range(1 + random(6)).map(() => first + random(count)))]
}

export async function rows(ranks) {
  const all = range(WRITERS * KEYS_PER_WRITER)
  /** `possible` are the versions that may have landed. */
  const known = all.map(() => ({ acknowledged: 0, possible: new Set([0]) }))
  let lastVersion = 0
  await ranks[0].must('PUT', TABLE, { dim: DIM, keyType: 'uint64' })
  await ranks[0].must('POST', `${TABLE}/write`, { keys: all, vectors: all.map((key) => rowOf(key, 0)) })

  async function write(user, writer) {
    const keys = someKeys(user, writer * KEYS_PER_WRITER, KEYS_PER_WRITER)
    const version = ++lastVersion
    for (const key of keys) known[key].possible.add(version)
    const vectors = keys.map((key) => rowOf(key, version))
    const { error } = await user.ask('POST', `${TABLE}/write`, { keys, vectors })
    for (const key of keys) {
      if (!error) known[key].acknowledged = version
      if (error?.outcome === 'none') known[key].possible.delete(version)
    }
    return !error
  }

  async function lookUp(user, keys, via = user.anyRank()) {
    const floors = keys.map((key) => known[key].acknowledged)
    const way = user.pick(Object.keys(LOOKUPS))
    const result = await LOOKUPS[way](user, via, keys)
    if (result && result.length !== keys.length) user.found('wrong number of rows', { way, keys, result })
    result?.slice(0, keys.length).forEach((row, at) => {
      const [key, version] = [keys[at], row[1]]
      const evidence = { via: via.rank, way, key, acknowledged: floors[at], row }
      if (!known[key].possible.has(version) || `${row}` !== `${rowOf(key, version)}`)
        user.found('wrong row', evidence)
      else if (version < floors[at]) user.found('lost write', evidence)
    })
    return Boolean(result)
  }

  async function lookUpAll(user) {
    return (await Promise.all(ranks.map((via) => lookUp(user, all, via)))).every(Boolean)
  }

  return [
    ...range(WRITERS).map((writer) => ({ name: 'writes', round: (user) => write(user, writer) })),
    { name: 'lookups', round: (user) => lookUp(user, someKeys(user, 0, all.length)) },
    { name: 'lookups', round: (user) => lookUp(user, [user.random(all.length)]) },
    { name: 'lookups', round: lookUpAll, pauseMs: 8000 },
  ]
}
