// The replies of the calls that read rows, which HTTP and /v1/rpc share.
import type { LookupBody } from '../schemas/rows.js'
import type { Metadata } from '../src/contract/safetensors.js'
import type { FeatureRequest } from '../src/services/tables/features.js'
import type { FoundRows } from '../src/services/tables/found-rows.js'
import type { LocalTable } from '../src/services/tables/local-table.js'
import type { Names } from '../src/services/tables/names.js'
import type { NearestRequest } from '../src/services/tables/nearest.js'
import type { LookupCall, LookupRequest } from '../src/services/tables/prepared-lookup.js'
import type { Tables } from '../src/services/tables/tables.js'
import { type Answer, answerFrom } from './http/answers.js'
import { JSON_TYPE, RAW_TYPE } from './http/bodies.js'
import { type TableAnswer, fromTables } from './row-forms.js'

/** The reply that a call wants. `metadata` is for safetensors. */
export interface LookupForm extends LookupCall {
  type: string
  metadata?: (tables: readonly LocalTable[]) => Metadata
}

export type AnyLookup = LookupRequest & Pick<LookupBody, 'output'>

function callOf(form: LookupForm): LookupCall {
  return form.type === JSON_TYPE ? { json: { values: 0 }, ...form } : form
}

function answerOf(
  found: FoundRows,
  tables: readonly LocalTable[],
  { type, metadata }: LookupForm,
): Answer | Promise<Answer> {
  const headers = { 'content-type': type }
  if (type === JSON_TYPE) return answerFrom(found, async () => ({ headers, bytes: await found.toJson() }))
  const bytes = type === RAW_TYPE ? found.rows : found.toSafetensors(metadata?.(tables))
  return { headers, bytes, release: (reusable) => found.release(reusable) }
}

export async function answerLookupIn(
  tables: Tables,
  table: LocalTable,
  lookup: AnyLookup,
  form: LookupForm,
): Promise<Answer> {
  if (!lookup.output) return answerOf(await tables.lookup(table, lookup, callOf(form)), [table], form)
  const bytes = Buffer.from(
    JSON.stringify(await tables.lookupInto(table, lookup, form.caller, lookup.output)),
  )
  const hold = tables.budget.take('replyBytesInFlight').resize(bytes.length)
  return { headers: { 'content-type': JSON_TYPE }, bytes, release: () => hold.release() }
}

export function answerLookup(
  tables: Tables,
  names: Names,
  lookup: AnyLookup,
  form: LookupForm,
): Promise<TableAnswer> {
  return tables.names.on(names, async (named) =>
    fromTables(named, await answerLookupIn(tables, named[0]!, lookup, form)),
  )
}

export function answerFeatures(
  tables: Tables,
  names: Names,
  request: FeatureRequest,
  form: LookupForm,
): Promise<TableAnswer> {
  return tables.names.on(names, async (named) =>
    fromTables(named, await answerOf(await tables.lookupFeatures(named, request, callOf(form)), named, form)),
  )
}

export function answerNearest(
  tables: Tables,
  names: Names,
  request: NearestRequest,
  form: LookupForm,
): Promise<TableAnswer> {
  const { type, caller, metadata } = form
  return tables.names.on(names, async (named) => {
    const answer = await answerFrom(tables.budget.take('replyBytesInFlight'), async (hold) => {
      const neighbours = await tables.nearest.run(named[0]!, request, caller, hold)
      const bytes =
        type === JSON_TYPE ? await neighbours.toJson() : neighbours.toSafetensors(metadata?.(named))
      hold.resize(2 * bytes.length)
      return { headers: { 'content-type': type }, bytes }
    })
    return fromTables(named, answer)
  })
}
