// The calls of /v1/rpc that concern tables.
import { type Static, type TObject, type TProperties, Type } from 'typebox'
import { Strict } from '../schemas/basics.js'
import {
  FeatureGradientBody,
  FeatureLookupBody,
  TableNames,
  featureGradientOptions,
  featureLookupOptions,
} from '../schemas/features.js'
import {
  DeleteBody,
  LookupBody,
  LookupOutput,
  NearestBody,
  WriteBody,
  lookupOptions,
  nearestOptions,
  writeOptions,
} from '../schemas/rows.js'
import { SwapRequest } from '../schemas/tables.js'
import { type HcomdError, invalid } from '../src/contract/errors.js'
import { SAFETENSORS_TYPE } from '../src/contract/safetensors.js'
import type { Names } from '../src/services/tables/names.js'
import type { Tables } from '../src/services/tables/tables.js'
import { JSON_TYPE } from './http/bodies.js'
import { bodyChecker } from './http/validation.js'
import { type LookupForm, answerFeatures, answerLookup, answerNearest } from './lookup-answers.js'
import type { TableAnswer } from './row-forms.js'
import { type Call, text } from './rpc-call.js'
import type { Frame } from './rpc-socket.js'

/** A text frame has the whole JSON body, and a binary one its options beside the tensors. */
function reader<Body extends TObject, Options extends TProperties>(
  json: Body,
  options: Options,
): (call: Call) => Static<Body> | (Static<TObject<Options>> & Pick<Call, 'tensors'>) {
  const [checkJson, checkOptions] = [bodyChecker(json), bodyChecker(Strict(options))]
  return ({ body = {}, tensors }) => (tensors ? { tensors, ...checkOptions(body) } : checkJson(body))
}

const read = {
  lookup: reader(LookupBody, { ...lookupOptions, output: Type.Optional(LookupOutput) }),
  write: reader(WriteBody, writeOptions),
  delete: reader(DeleteBody, {}),
  nearest: reader(NearestBody, nearestOptions),
  features: reader(FeatureLookupBody, { tables: TableNames, ...featureLookupOptions }),
  gradient: reader(FeatureGradientBody, { tables: TableNames, ...featureGradientOptions }),
}
const checkSwap = bodyChecker(SwapRequest)

function namesOf({ call, table, tableIds: ids, idempotencyKey }: Call, inBody?: string[]): Names {
  if (!inBody && table === undefined) throw invalid(`${call} needs the field "table"`)
  if (inBody && table !== undefined)
    throw invalid(`${call} names its tables in the body, and takes no "table"`)
  return { names: inBody ?? [table!], ids, idempotencyKey }
}

async function rowsFrame(
  { id, caller }: Call,
  binary: boolean,
  answer: (form: LookupForm) => Promise<TableAnswer>,
): Promise<Frame> {
  const metadata: LookupForm['metadata'] = (tables) => ({
    request: JSON.stringify({ id, tableIds: tables.map(({ id }) => id), result: {} }),
  })
  const { bytes, release, tableIds } = await answer({
    type: binary ? SAFETENSORS_TYPE : JSON_TYPE,
    caller,
    metadata,
  })
  if (binary) return { data: bytes, binary, release }
  const head = `${JSON.stringify({ id, tableIds }).slice(0, -1)},"result":`
  return { data: Buffer.concat([Buffer.from(head), bytes, Buffer.from('}')]), binary, release }
}

type Handler = (call: Call, services: { tables: Tables }) => Promise<Frame>

export const tableCalls = {
  lookup(call, { tables }) {
    const lookup = read.lookup(call)
    return rowsFrame(call, !!call.tensors && !lookup.output, (form) =>
      answerLookup(tables, namesOf(call), lookup, form),
    )
  },

  nearest(call, { tables }) {
    const request = read.nearest(call)
    return rowsFrame(call, !!call.tensors, (form) => answerNearest(tables, namesOf(call), request, form))
  },

  'features/lookup'(call, { tables }) {
    const request = read.features(call)
    return rowsFrame(call, !!call.tensors, (form) =>
      answerFeatures(tables, namesOf(call, request.tables), request, form),
    )
  },

  async write(call, { tables }) {
    const request = read.write(call)
    return text({ id: call.id, result: await tables.write(namesOf(call), request) })
  },

  async delete(call, { tables }) {
    const request = read.delete(call)
    return text({ id: call.id, result: await tables.delete(namesOf(call), request) })
  },

  async 'features/gradient'(call, { tables }) {
    const request = read.gradient(call)
    return text({
      id: call.id,
      result: await tables.applyFeatureGradients(namesOf(call, request.tables), request),
    })
  },

  async swap({ id, body = {}, tensors, tableIds, idempotencyKey }, { tables }) {
    if (tensors?.size || tableIds) throw invalid('a swap takes no tensors, and has its "ids" in the body')
    return text({ id, result: await tables.swap(checkSwap(body), idempotencyKey) })
  },
} satisfies Record<string, Handler>

/** Gives the failure of a call that writes rows its outcome. */
export async function withOutcome(
  error: HcomdError,
  request: Omit<Call, 'caller'>,
  tables: Tables,
): Promise<HcomdError> {
  const { call, table, body, tableIds: ids, idempotencyKey } = request
  if (call !== 'write' && call !== 'delete' && call !== 'features/gradient') return error
  const { tables: names = [table] } = (body ?? {}) as { tables?: unknown }
  return tables.withOutcome(error, {
    names: Array.isArray(names) ? (names as string[]) : [],
    ids,
    idempotencyKey,
  })
}
