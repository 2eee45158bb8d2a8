import { isDeepStrictEqual } from 'node:util'
import type { TableDefinition, TablePatch } from '../../../schemas/tables.js'
import type { TableShape } from '../../base/addon/layout.js'
import { asStored } from '../../base/catalog/keeper.js'
import type { TableDtype } from '../../contract/dtypes.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { requireWithin } from '../../contract/limits.js'
import { usualMinCopies } from '../../contract/table-definition.js'
import { type Optimizer, optimizerOf } from './optimizers.js'

type Init = NonNullable<TableDefinition['init']>

/** A table's definition as the catalog stores it. Once `timed`, it stays so. */
export interface TableSpec extends TableShape {
  durable: boolean
  init?: Init
  optimizer?: Optimizer
  ttlMs?: number
  maxRows?: number
  replicas?: number
  minCopies?: number
  /** From when it first had replicas; see placement.ts. */
  servers?: number[]
}

const INIT_FIELDS = {
  uniform: ['low', 'high', 'seed'],
  normal: ['mean', 'std', 'seed'],
  constant: ['value'],
} as const
/** No draw from the normal distribution is further out, in standard deviations. */
const FURTHEST_DRAW = 6
/** The difference of two such values is finite in float32 too. */
const LARGEST_INITIAL: Record<TableDtype, number> = {
  float32: 1e38,
  bfloat16: 1e38,
  int8: 1e38,
  float16: 65_504,
  int4: 65_504,
}

function initOf(given: Init, dtype: TableDtype): Init {
  const fields: readonly string[] = INIT_FIELDS[given.type]
  const init = given.type === 'constant' ? given : { seed: 0, ...given }
  const wrong = Object.keys(init).find((name) => name !== 'type' && !fields.includes(name))
  const lacking = fields.find((name) => !(name in init))
  if (wrong ?? lacking)
    throw invalid(
      `init ${wrong ? `has "${wrong}"` : `lacks "${lacking}"`}; the type ${init.type} takes ${fields.join(', ')}`,
    )
  const { low = 0, high = 0, mean = 0, std = 0, value = 0 } = init
  if (low > high) throw invalid(`init.low is ${low}; it must not be above init.high, ${high}`)
  const largest = Math.max(-low, high, Math.abs(value), Math.abs(mean) + FURTHEST_DRAW * std)
  if (largest > LARGEST_INITIAL[dtype])
    throw invalid(
      `init gives values as large as ${largest}; in ${dtype} they must stay within ${LARGEST_INITIAL[dtype]}`,
    )
  return init
}

/** Adds the column of times where it is needed. */
function withExpiry(spec: TableSpec): TableSpec {
  if (spec.ttlMs === undefined && spec.maxRows === undefined) return spec
  if (spec.keyType === 'index')
    throw invalid('an index table keeps all its rows; ttlMs and maxRows are for uint64 and string tables')
  return { ...spec, timed: true }
}

export function specOf(definition: TableDefinition, worldSize: number): TableSpec {
  const {
    dim,
    keyType,
    rows,
    dtype = 'float32',
    durable = true,
    ttlMs,
    maxRows,
    replicas,
    minCopies,
  } = definition
  if (keyType === 'index' && rows === undefined) throw invalid('an index table needs "rows"')
  if (keyType !== 'index' && rows !== undefined) {
    throw invalid(`rows is ${rows}, but only an index table takes it; a ${keyType} table grows by itself`)
  }
  if (dtype === 'int4' && dim % 2 === 1)
    throw invalid(`dim is ${dim}; int4 has two values in a byte, so it must be even`)
  const shardCount = worldSize
  requireWithin('rowsPerShard', Math.ceil((rows ?? 0) / shardCount), 'rows in each shard')
  const init = definition.init && initOf(definition.init, dtype)
  const optimizer = definition.optimizer && optimizerOf(definition.optimizer)
  return withExpiry({
    dim,
    keyType,
    rows,
    dtype,
    durable,
    shardCount,
    init,
    optimizer,
    ttlMs,
    maxRows,
    replicas,
    minCopies,
  })
}

/** Only a repeated PUT may leave `lr` out. */
export function requireWhole({ optimizer }: TableSpec): void {
  if (optimizer && optimizer.lr === undefined) throw invalid('optimizer lacks the field "lr"')
}

export function requireCopiesFit(
  { replicas = 1, minCopies = 1 }: TableSpec,
  worldSize: number,
  hasEtcd: boolean,
): void {
  if (replicas > 1 && !hasEtcd)
    throw new HcomdError(
      'UNSUPPORTED',
      `replicas is ${replicas}, and more than one copy needs etcd; start every rank with --etcd, as docs/replicas.md shows`,
    )
  if (replicas > worldSize)
    throw invalid(`replicas is ${replicas}, but there are only ${worldSize} ranks to hold them`)
  if (minCopies > replicas)
    throw invalid(`minCopies is ${minCopies}; it must not be above replicas, ${replicas}`)
}

/** What a PATCH can change may be left out. Both have been through JSON. */
export function repeats(stored: TableSpec, again: TableSpec): boolean {
  const { ttlMs, maxRows, timed, servers, replicas = 1, minCopies = usualMinCopies(replicas) } = stored
  const optimizer = again.optimizer && { lr: stored.optimizer?.lr, ...(again.optimizer as object) }
  const whole = { ttlMs, maxRows, timed, servers, replicas, minCopies, ...again, optimizer }
  return isDeepStrictEqual({ ...stored, replicas, minCopies }, asStored(whole))
}

export function patched(spec: TableSpec, { optimizer: given, ...fields }: TablePatch): TableSpec {
  const next = { ...spec }
  for (const name of ['ttlMs', 'maxRows', 'replicas', 'minCopies'] as const)
    if (name in fields) next[name] = fields[name] ?? undefined
  if (!given) return withExpiry(next)
  if (!spec.optimizer || (given.type ?? spec.optimizer.type) !== spec.optimizer.type)
    throw invalid(
      `the table's optimizer is ${spec.optimizer?.type ?? 'none'}; only the lr of the one it has can change`,
    )
  return withExpiry({ ...next, optimizer: { ...spec.optimizer, lr: given.lr } })
}
