import type { TableInfo } from '../client/types.js'
import { Refusal, json } from './api.js'
import { byId, element, quiet, redraw } from './dom.js'

const SHOWN_KEYS = 100
/** More are behind a click. */
const SHOWN_VALUES = 16
const LARGEST_KEY = 2n ** 64n - 1n

type Value = number | string

const tableChoice = byId<HTMLSelectElement>('lookup-table')
const result = byId('lookup-result')
let tables: TableInfo[] = []
/** The table of the result that is on show. */
let shown: TableInfo | undefined

/** A string key may hold spaces and commas, so only a line's end separates those. */
function typedKeys({ keyType }: TableInfo): string[] {
  const keys = byId<HTMLTextAreaElement>('lookup-keys')
    .value.split(keyType === 'string' ? '\n' : /[\s,]+/)
    .filter(Boolean)
  if (keys.length > SHOWN_KEYS)
    throw new Error(`This box takes up to ${SHOWN_KEYS} keys, not ${keys.length}.`)
  const large = keyType !== 'string' && keys.find((key) => /^\d+$/.test(key) && BigInt(key) > LARGEST_KEY)
  if (large) throw new Error(`${large} is past the largest key, ${LARGEST_KEY}.`)
  return keys
}

/** In quotes where its ends would not show. */
function keyCell(key: string): Node {
  return element('td', {}, /^\s|\s$|\p{C}/u.test(key) ? JSON.stringify(key) : key)
}

/** The fewest digits that give the same float32. */
function shortest(value: Value): Value {
  for (let digits = 1; typeof value === 'number' && digits < 9; digits++) {
    const rounded = Number(value.toPrecision(digits))
    if (Math.fround(rounded) === value) return rounded
  }
  return typeof value === 'number' ? Number(value.toPrecision(9)) : value
}

function vectorCell(vector: Value[]): Node {
  const code = (values: Value[]) => element('code', {}, values.map(shortest).join(', '))
  const rest = vector.slice(SHOWN_VALUES)
  const more =
    rest.length > 0 &&
    element('details', {}, element('summary', { class: 'quiet' }, `${rest.length} more`), code(rest))
  return element('td', {}, code(vector.slice(0, SHOWN_VALUES)), more)
}

function resultTable(caption: string, rows: Node[][]): Node {
  const body = element('tbody', {}, ...rows.map((cells) => element('tr', {}, ...cells)))
  return element('table', {}, element('caption', {}, quiet(caption)), body)
}

async function lookUp(table: TableInfo): Promise<Node> {
  const keys = typedKeys(table)
  const { vectors, found } = await json<{ vectors: Value[][]; found: boolean[] }>(
    `v1/tables/${table.name}/lookup`,
    { keys, missing: 'zeros' },
  )
  const absent = () => element('td', { class: 'error' }, 'not in this table')
  return resultTable(
    `${table.name}, at ${new Date().toLocaleTimeString()}`,
    keys.map((key, row) => [keyCell(key), found[row] ? vectorCell(vectors[row]!) : absent()]),
  )
}

async function findNeighbours(table: TableInfo): Promise<Node> {
  const keys = typedKeys(table)
  const near = await json<{ keys: string[][]; scores: number[][] }>(`v1/tables/${table.name}/nearest`, {
    keys,
  })
  const listOf = (query: number) =>
    near.keys[query]!.map((key, at) => `${key} (${near.scores[query]![at]!.toFixed(3)})`).join(', ')
  return resultTable(
    `Nearest in ${table.name}, by cosine`,
    keys.map((key, query) => [keyCell(key), element('td', {}, listOf(query))]),
  )
}

function forget(): void {
  shown = undefined
  result.replaceChildren()
}

export function offerTables(latest: TableInfo[]): void {
  const chosen = tableChoice.value
  tables = latest
  redraw(
    tableChoice,
    tables.map(({ name }) => element('option', {}, name)),
  )
  if (tableChoice.value !== chosen && tables.some(({ name }) => name === chosen)) tableChoice.value = chosen
  if (shown && !tables.some(({ id, name }) => id === shown!.id && name === shown!.name)) forget()
}

tableChoice.onchange = forget

byId('lookup').onsubmit = async (event) => {
  event.preventDefault()
  const table = tables.find(({ name }) => name === tableChoice.value)!
  const answer = await (event.submitter?.id === 'neighbours' ? findNeighbours : lookUp)(table).catch(
    (error: Error) => {
      const isSilence =
        !(error instanceof Refusal) && (error instanceof TypeError || error instanceof DOMException)
      return element(
        'div',
        { class: 'error' },
        isSilence ? `${location.host} did not answer.` : error.message,
      )
    },
  )
  if (table.name !== tableChoice.value) return
  shown = table
  result.replaceChildren(answer)
}
