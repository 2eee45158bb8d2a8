// A client that changes tables of its own, one call at a time, and so knows exactly what they must hold.
import { isDeepStrictEqual } from 'node:util'
import { scanAll } from '../tables/forms.js'
import { NO_HANG } from './machines.js'

const ROWS = 160
const MOST_TABLES = 3
const KEY_OF = {
  index: String,
  uint64: (row) => String(2n ** 64n - 1n - BigInt(row) ** 5n),
  string: (row) => `wörd ${row}`,
}

/** A call that may or may not have landed, and is to be repeated. */
export class Unanswered extends Error {}

/** The rank says that it changed nothing. */
class Refused extends Unanswered {}

/** A row is one whole number, spread over its columns. */
const vectorOf = (value, dim) => Array.from({ length: dim }, (_, column) => value * (1 + (column % 3)))

function difference(table, expected, found) {
  for (const key of new Set([...expected.keys(), ...found.keys()])) {
    const vector = expected.has(key) ? vectorOf(expected.get(key), table.dim) : undefined
    if (!isDeepStrictEqual(found.get(key), vector))
      return `row ${key} of ${table.name} is ${found.get(key)?.slice(0, 3)}, not ${vector?.slice(0, 3)}`
  }
}

export class Owner {
  #tables = []
  #made = 0
  /** The change under way: its `request`, and `apply`, which brings the expectation up to date. */
  #pending

  constructor(name, ranks, random, totals) {
    Object.assign(this, { name, ranks, random, totals })
  }

  /** Makes one change, or repeats the unanswered one. */
  async step() {
    const change = (this.#pending ??= this.#nextChange())
    const isRepeat = change.sent
    change.sent = true
    // A rename or drop that landed unanswered finds no table. `check` shows whether it really did.
    try {
      await this.#send(change.request, isRepeat && change.removesName ? 404 : undefined)
    } catch (error) {
      if (isRepeat || !(error instanceof Refused)) throw error
      // Never repeated, so `check` fails if it landed after all.
      this.#pending = undefined
      return this.totals.count('refused', change.kind)
    }
    change.apply()
    this.#pending = undefined
    this.totals.count('acknowledged', change.kind)
    if (isRepeat) this.totals.count('repeated', change.kind)
  }

  /** After a restart. Throws unless the tables hold each acknowledged change exactly once. */
  async check() {
    if (this.#pending?.rowsAfter && this.ranks.length === 1) await this.#checkAllOrNothing(this.#pending)
    if (this.#pending) await this.step()
    const { items } = await this.#send(['GET', '/v1/tables'])
    const names = items.map(({ name }) => name).filter((name) => name.startsWith(`${this.name}-`))
    const expected = this.#tables.map(({ name }) => name)
    if (!isDeepStrictEqual(names.sort(), expected.sort()))
      throw new Error(`the tables are [${names}], not [${expected}]`)
    for (const table of this.#tables) {
      // However old, a write that is repeated under its key must change nothing.
      if (table.writes.length > 0) await this.#send(this.random.pick(table.writes)())
      const wrong = difference(table, table.rows, await this.#rowsOf(table))
      if (wrong) throw new Error(wrong)
    }
  }

  async #checkAllOrNothing({ table, rowsAfter }) {
    const found = await this.#rowsOf(table)
    const wrong = difference(table, table.rows, found)
    if (wrong && difference(table, rowsAfter, found))
      throw new Error(`with or without the unanswered write, rows are wrong: ${wrong}`)
  }

  async #rowsOf({ name }) {
    return new Map(await scanAll({ must: (...request) => this.#send(request) }, `/v1/tables/${name}`))
  }

  async #send(request, alsoFine) {
    const rank = this.random.pick(this.ranks)
    const [method, path, content, headers] = request
    const { status, body } = await rank.request(method, path, content, headers, NO_HANG).catch((error) => {
      throw error.code === 'UND_ERR_HEADERS_TIMEOUT'
        ? new Error(`${method} ${path} hung`)
        : new Unanswered(error)
    })
    if (status < 300 || status === alsoFine) return body
    const message = `${method} ${path} on rank ${rank.rank} gave ${JSON.stringify(body)}`
    if (![503, 507].includes(status) || body.code === 'DATA_LOST') throw new Error(message)
    const outcome = body.outcome ?? (body.code === 'DISK_FULL' ? 'none' : 'unknown')
    throw outcome === 'none' ? new Refused(message) : new Unanswered(message)
  }

  #nextChange() {
    const { random } = this
    const tables = this.#tables
    if (tables.length < MOST_TABLES && random.percent(tables.length < 2 ? 100 : 10)) return this.#create()
    // The newest table takes most changes, so that the others grow old and are seldom written.
    const table = random.percent(90) ? tables.at(-1) : random.pick(tables)
    if (random.percent(2)) return this.#drop(table)
    if (random.percent(3)) return this.#rename(table, random.percent(30) && random.pick(tables))
    return this.#write(
      table,
      random.pick(['add', 'add', 'set', table.keyType === 'index' ? 'add' : 'delete']),
    )
  }

  #newName = () => `${this.name}-${++this.#made}`

  #forget(table) {
    this.#tables = this.#tables.filter((other) => other !== table)
  }

  #create() {
    const [keyType, dim] = [this.random.pick(Object.keys(KEY_OF)), this.random.pick([3, 64, 129])]
    const zeros = Array.from({ length: keyType === 'index' ? ROWS : 0 }, (_, row) => [String(row), 0])
    const table = { name: this.#newName(), keyType, dim, rows: new Map(zeros), writes: [] }
    return {
      kind: 'create',
      request: ['PUT', `/v1/tables/${table.name}`, { keyType, dim, rows: zeros.length || undefined }],
      apply: () => this.#tables.push(table),
    }
  }

  #drop(table) {
    const request = ['DELETE', `/v1/tables/${table.name}`]
    return { kind: 'drop', request, removesName: true, apply: () => this.#forget(table) }
  }

  #rename(table, other) {
    const replace = Boolean(other) && other !== table
    const to = replace ? other.name : this.#newName()
    return {
      kind: 'rename',
      request: ['POST', `/v1/tables/${table.name}/rename`, { to, replace }],
      removesName: true,
      apply: () => {
        if (replace) this.#forget(other)
        table.name = to
      },
    }
  }

  #write(table, kind) {
    const { random } = this
    const keys = Array.from({ length: 1 + random(random.pick([4, 80, 80])) }, () =>
      KEY_OF[table.keyType](random(ROWS)),
    )
    const values = keys.map(() => 1 + random(99))
    const rowsAfter = new Map(table.rows)
    for (const [i, key] of keys.entries()) {
      if (kind === 'delete') rowsAfter.delete(key)
      else rowsAfter.set(key, values[i] + (kind === 'add' ? (rowsAfter.get(key) ?? 0) : 0))
    }
    const headers = { 'idempotency-key': this.#newName() }
    const request = () => {
      if (kind === 'delete') return ['POST', `/v1/tables/${table.name}/delete`, { keys }, headers]
      const vectors = values.map((value) => vectorOf(value, table.dim))
      return ['POST', `/v1/tables/${table.name}/write`, { keys, vectors, mode: kind }, headers]
    }
    const apply = () => {
      table.rows = rowsAfter
      table.writes.push(request)
    }
    return { kind, request: request(), table, rowsAfter, apply }
  }
}
