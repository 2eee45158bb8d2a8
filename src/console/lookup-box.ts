import type { TableInfo } from '../client/types.js'
import { json } from './api.js'
import { byId, element, quiet, redraw } from './dom.js'

const SHOWN_KEYS = 100
const SHOWN_VALUES = 16

interface Reply {
  vectors: (number | string)[][]
  found: boolean[]
}

const tableChoice = byId<HTMLSelectElement>('lookup-table')

/** A string key may hold spaces and commas, so only a line's end separates those. */
function typedKeys(): string[] {
  const separator = tableChoice.selectedOptions[0]?.dataset.keyType === 'string' ? '\n' : /[\s,]+/
  return byId<HTMLTextAreaElement>('lookup-keys').value.split(separator).filter(Boolean)
}

function vectorCell(vector: Reply['vectors'][number]): Node {
  const shown = vector.slice(0, SHOWN_VALUES).map((value) => Number(Number(value).toPrecision(5)))
  const more = vector.length - shown.length
  return element('td', {}, element('code', {}, shown.join(', ')), more > 0 && quiet(` and ${more} more`))
}

async function lookUp(): Promise<Node> {
  const keys = typedKeys()
  if (keys.length > SHOWN_KEYS)
    throw new Error(`This box takes up to ${SHOWN_KEYS} keys, not ${keys.length}.`)
  const { vectors, found } = await json<Reply>(`v1/tables/${tableChoice.value}/lookup`, {
    keys,
    missing: 'zeros',
  })
  const rows = keys.map((key, row) =>
    element(
      'tr',
      {},
      element('td', {}, key),
      found[row] ? vectorCell(vectors[row]!) : element('td', { class: 'error' }, 'not in this table'),
    ),
  )
  return element('table', {}, element('tbody', {}, ...rows))
}

export function offerTables(tables: TableInfo[]): void {
  const chosen = tableChoice.value
  redraw(
    tableChoice,
    tables.map(({ name, keyType }) => element('option', { 'data-key-type': keyType }, name)),
  )
  if (tableChoice.value !== chosen && tables.some(({ name }) => name === chosen)) tableChoice.value = chosen
}

byId('lookup').onsubmit = async (event) => {
  event.preventDefault()
  const result = await lookUp().catch(({ message }: Error) => element('div', { class: 'error' }, message))
  byId('lookup-result').replaceChildren(result)
}
