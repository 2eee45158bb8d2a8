// An import fills a leased table and renames it into place, so the target is whole or untouched.
import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Client, Table, TableDefinition, TableInfo } from '../client/index.js'
import { HcomdError } from '../contract/errors.js'
import type { RowSource } from './formats/rows.js'
import { describeWhole } from './whole-table.js'

const LEASE_MS = 5000
const RENEWAL_MS = 1000

interface ImportOptions {
  replace: boolean
  signal: AbortSignal
  /** From here on the signal is not heeded, and the table may change. */
  onLastStep: () => void
  onProgress: (progress: number, rows: number) => void
}

export interface Imported {
  rowsInFile: number
  /** Fewer than the file's when keys repeat. */
  rowsInTable: number
}

async function describeIfPresent(table: Table): Promise<TableInfo | undefined> {
  try {
    return await table.describe()
  } catch (error) {
    if (error instanceof HcomdError && error.code === 'NOT_FOUND') return undefined
    throw error
  }
}

/** A renewal that fails is let go: if the lease does run out, the writes or the check of the id say so. */
async function renewUntil(signal: AbortSignal, staging: Table, definition: TableDefinition): Promise<void> {
  while (await sleep(RENEWAL_MS, true, { signal }).catch(() => false)) {
    await staging.create(definition).catch(() => {})
  }
}

/** Reads the next batch while one is being written. Writes stay in order, so the last of equal keys wins. */
async function fill(
  staging: Table,
  source: RowSource,
  { signal, onProgress }: ImportOptions,
): Promise<number> {
  let rows = 0
  let writing = Promise.resolve()
  try {
    for await (const { keys, vectors, progress } of source.batches) {
      await writing
      writing = staging
        .write(keys, vectors, { signal })
        .then(() => onProgress(progress, (rows += keys.length)))
      // Its failure is thrown by the next await; until then it must not count as unhandled.
      writing.catch(() => {})
    }
  } finally {
    await writing
  }
  return rows
}

function leaseRanOut(): HcomdError {
  const cause = `this command could not reach the cluster for ${LEASE_MS / 1000} s`
  return new HcomdError('TIMEOUT', `the staging table was dropped, by hand or because ${cause}; import again`)
}

/**
 * Whether the rename has happened, or undefined if the cluster does not say. One whose answer was lost may still be on
 * its way, so "no" needs the staging table to be gone: renames and drops are put in one order.
 */
async function wasMoved(staging: Table, target: Table, id: string): Promise<boolean | undefined> {
  const isInPlace = async () => (await describeIfPresent(target))?.id === id
  try {
    if (await isInPlace()) return true
    const dropped = await staging.drop().then(
      () => true,
      () => false,
    )
    if (dropped) return false
    const gone = !(await describeIfPresent(staging))
    return (await isInPlace()) || (gone ? false : undefined)
  } catch {
    return undefined
  }
}

async function moveIntoPlace(staging: Table, target: Table, id: string, replace: boolean): Promise<void> {
  try {
    await staging.rename(target.name, { replace })
  } catch (thrown) {
    const error = HcomdError.from(thrown)
    const { code, message, facts } = error
    const refused = facts.outcome === undefined ? error.status < 500 : facts.outcome === 'none'
    const moved = refused ? false : await wasMoved(staging, target, id)
    if (moved) return
    if (code === 'NOT_FOUND') throw error
    const verdict =
      moved === false
        ? `The import changed nothing: the rows were read, but could not be put in place as ${target.name}.`
        : `It is not known whether ${target.name} now holds the file: it does if GET /v1/tables/${target.name} gives the id ${id}.`
    throw new HcomdError(code, `${message}\n${verdict}`, {
      ...facts,
      outcome: moved === false ? 'none' : 'unknown',
    })
  }
}

export async function importRows(
  client: Client,
  name: string,
  source: RowSource,
  options: ImportOptions,
): Promise<Imported> {
  const target = client.table(name)
  if ((await describeIfPresent(target)) && !options.replace) {
    throw new HcomdError('CONFLICT', `the table ${name} exists; pass --replace to swap the file in for it`)
  }
  const { keyType, dtype, dim, rows } = source
  const definition = { keyType, dtype, dim, rows, leaseMs: LEASE_MS }
  const staging = client.table(`_import.${name.slice(0, 64)}.${randomBytes(6).toString('hex')}`)
  const { id } = await staging.create(definition)
  const filled = new AbortController()
  const renewing = renewUntil(filled.signal, staging, definition)
  try {
    // A renewal that arrived after the rename or the drop would make the table again.
    const rowsInFile = await fill(staging, source, options).finally(() => {
      filled.abort()
      return renewing
    })
    const staged = await describeWhole(staging)
    if (staged.id !== id) throw leaseRanOut()
    options.signal.throwIfAborted()
    options.onLastStep()
    await moveIntoPlace(staging, target, id, options.replace)
    return { rowsInFile, rowsInTable: staged.rowCount }
  } catch (error) {
    // If this fails too, the lease removes the table.
    await staging.drop().catch(() => {})
    throw error instanceof HcomdError && error.code === 'NOT_FOUND' ? leaseRanOut() : error
  }
}
