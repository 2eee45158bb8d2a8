// The benchmarks' table: rows of 256 B whose values follow from their number, so that any answer can be checked.
import { randomInt } from 'node:crypto'
import type { Client, TableDefinition } from '../src/client/index.js'
import { bytesOf } from '../src/contract/dtypes.js'

export const DIM = 64
export const ROW_BYTES = DIM * 4
const LOAD_ROWS = 16_384

export interface BenchTable {
  name: string
  keyType: 'index' | 'uint64'
  rows: number
}

export function randomRows(count: number, rows: number): number[] {
  return Array.from({ length: count }, () => randomInt(rows))
}

export function randomFloats(count: number): Float32Array {
  return new Float32Array(count).map(() => 2 * Math.random() - 1)
}

export function* rowRanges(rows: number, size = LOAD_ROWS): Generator<number[]> {
  for (let first = 0; first < rows; first += size) {
    yield Array.from({ length: Math.min(size, rows - first) }, (_, i) => first + i)
  }
}

/** uint64 keys are spread over all 64 bits, as hashed ids are. */
export function keysOf({ keyType }: BenchTable, rows: number[]): BigUint64Array {
  const factor = keyType === 'index' ? 1n : 0x9e3779b97f4a7c15n
  return new BigUint64Array(rows.length).map((_, i) => BigInt(rows[i]!) * factor)
}

export function vectorsOf(rows: number[]): Float32Array {
  const vectors = new Float32Array(rows.length * DIM)
  rows.forEach((row, i) => {
    for (let column = 0; column < DIM; column++) vectors[i * DIM + column] = (row % 2 ** 23) + column
  })
  return vectors
}

export async function loadTable(
  client: Client,
  table: BenchTable,
  { firstRows = table.rows, ...fields }: Partial<TableDefinition> & { firstRows?: number } = {},
): Promise<void> {
  const { name, keyType, rows } = table
  await client
    .table(name)
    .create({ dim: DIM, keyType, rows: keyType === 'index' ? rows : undefined, ...fields })
  // The scale and bias of int4 are float16, which the rows' numbers would not fit.
  const valuesOf = (range: number[]) =>
    vectorsOf(fields.dtype === 'int4' ? range.map((row) => row % 1024) : range)
  for (const range of rowRanges(firstRows))
    await client.table(name).write(keysOf(table, range), valuesOf(range))
}

export async function checkLookup(client: Client, table: BenchTable, count: number): Promise<void> {
  const rows = randomRows(count, table.rows)
  const { vectors } = await client.table(table.name).lookup(keysOf(table, rows))
  if (!bytesOf(vectors).equals(bytesOf(vectorsOf(rows)))) throw new Error(`wrong rows from ${table.name}`)
}
