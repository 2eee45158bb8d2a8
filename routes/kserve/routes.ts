// Each table as a KServe v2 model: KEYS in, VECTORS out. Nothing here writes, since Triton's client resends.
import * as schemas from '../../schemas/kserve.js'
import { HcomdError, quote, unavailable } from '../../src/contract/errors.js'
import { version } from '../../src/contract/version.js'
import type { Tables } from '../../src/services/tables/tables.js'
import type { RequireReady } from '../cluster.js'
import { answerFrom, sendAnswer } from '../http/answers.js'
import { callerOf } from '../http/connections.js'
import { errorForClient, refuseUnknownRoute, startErrorReply } from '../http/problems.js'
import type { App } from '../http/app.js'
import { fromTables, namesOf } from '../row-forms.js'
import { MODEL_VERSION, decodeInference, encodeReply, keysOfInference } from './wire.js'

interface Model {
  name: string
  version?: string
}

const PLATFORM = 'hcomd'
const KEY_DATATYPES = { index: 'INT64', uint64: 'UINT64', string: 'BYTES' }

function tableName({ name, version = MODEL_VERSION }: Model): string {
  if (version === MODEL_VERSION) return name
  throw new HcomdError(
    'NOT_FOUND',
    `there is no version ${quote(version)}; a table's only one is ${MODEL_VERSION}`,
  )
}

function modelRoutes(app: App, path: string, tables: Tables, idEnding = ''): void {
  const own = <Schema extends { operationId: string }>(schema: Schema) => ({
    ...schema,
    operationId: schema.operationId + idEnding,
  })

  function signatureOf(model: Model) {
    const { keyType, dim } = tables.specOf(tableName(model))
    return {
      inputs: [{ name: 'KEYS', datatype: KEY_DATATYPES[keyType], shape: [-1] }],
      outputs: [{ name: 'VECTORS', datatype: 'FP32', shape: [-1, dim] }],
    }
  }

  app.get<{ Params: Model }>(path, { schema: own(schemas.getModel) }, ({ params }) => ({
    name: params.name,
    versions: [MODEL_VERSION],
    platform: PLATFORM,
    ...signatureOf(params),
  }))

  app.get<{ Params: Model }>(`${path}/config`, { schema: own(schemas.getModelConfig) }, ({ params }) => {
    const { inputs, outputs } = signatureOf(params)
    const [input, output] = [inputs, outputs].map((tensors) =>
      tensors.map(({ name, datatype, shape }) => ({
        name,
        data_type: `TYPE_${datatype === 'BYTES' ? 'STRING' : datatype}`,
        dims: shape,
      })),
    )
    return { name: params.name, platform: PLATFORM, max_batch_size: 0, input, output }
  })

  app.get<{ Params: Model }>(
    `${path}/ready`,
    { schema: own(schemas.getModelReadiness) },
    async ({ params }) => {
      const { name, shards } = await tables.describe(tableName(params))
      const missing = shards.filter(({ state }) => state !== 'up').map(({ rank }) => rank)
      if (missing.length > 0) throw unavailable(missing, `not serving ${name}`)
      return { name, ready: true }
    },
  )

  app.post<{ Params: Model; Body: Buffer | undefined }>(
    `${path}/infer`,
    // The JSON is checked once it has been cut from the body.
    { schema: own(schemas.infer), config: { rawBody: 'encoded' }, validatorCompiler: () => () => true },
    async ({ params, body = Buffer.alloc(0), headers, raw, bodyHold }, reply) => {
      const name = tableName(params)
      const inference = decodeInference(body, headers, (bytes) => bodyHold?.add(bytes))
      const answer = await tables.names.on(namesOf([name], headers), async ([table]) => {
        const lookup = {
          ...keysOfInference(inference, table!.spec.keyType),
          missing: inference.parameters?.missing,
        }
        const json = inference.binaryReply ? undefined : { values: 0 }
        const found = await tables.lookup(table!, lookup, { caller: callerOf(raw.socket), json })
        return fromTables([table!], await answerFrom(found, () => encodeReply(name, inference, found)))
      })
      return sendAnswer(reply, answer)
    },
  )
}

function serverRoutes(app: App, requireReady: RequireReady, tables: Tables): void {
  app.get('', { schema: schemas.getServer }, () => ({
    name: PLATFORM,
    version,
    extensions: ['binary_tensor_data'],
  }))

  app.get('/health/live', { schema: schemas.getLiveness, config: { always: true } }, () => ({
    live: true,
  }))

  app.get('/health/ready', { schema: schemas.getReadiness }, async () => {
    await requireReady()
    return { ready: true }
  })

  app.post(
    '/repository/index',
    { schema: schemas.listModels, config: { rawBody: 'bytes' } },
    async ({ token }) =>
      (await tables.list(token.names)).map(({ name, shards }) => ({
        name,
        version: MODEL_VERSION,
        state: shards.every(({ state }) => state === 'up') ? 'READY' : 'UNAVAILABLE',
      })),
  )
}

export function kserveRoutes(app: App, requireReady: RequireReady, tables: Tables): void {
  const routes = (scope: App, _: unknown, done: () => void) => {
    // Clients of this protocol show the field `error` and nothing else.
    scope.setErrorHandler((thrown, request, reply) => {
      const { code, detail } = startErrorReply(errorForClient(thrown, request), request, reply)
      void reply.send({ error: `${code}: ${detail}` })
    })
    serverRoutes(scope, requireReady, tables)
    modelRoutes(scope, '/models/:name', tables)
    modelRoutes(scope, '/models/:name/versions/:version', tables, 'Version')
    scope.setNotFoundHandler(refuseUnknownRoute)
    done()
  }
  void app.register(routes, { prefix: '/v2' })
}
