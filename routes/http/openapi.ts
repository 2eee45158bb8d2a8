import Fastify, { type FastifyBaseLogger, type FastifyInstance, type RouteOptions } from 'fastify'
import { Problem } from '../../schemas/basics.js'
import { examples } from '../../schemas/examples.js'
import { namedSchemas, tagDescriptions } from '../../schemas/names.js'
import { version } from '../../src/contract/version.js'
import { rights } from '../rights.js'
import type { App } from './app.js'
import { JSON_TYPE } from './bodies.js'
import { refuseUnknownRoute } from './problems.js'
import { sharedOptions } from './server.js'

type Tree = Record<string, unknown>

interface Operation extends Tree {
  operationId: string
  parameters?: { in: string; name: string; description?: string; example?: unknown; schema: Tree }[]
  requestBody?: { content: Record<string, Tree> }
  responses: Record<string, object>
}

const NAME_MARK = 'x-schema-name'
const problemReply = { $ref: '#/components/responses/Problem' }

/** Before the routes, with which the list fills. */
export function listRoutes(app: App): RouteOptions[] {
  const routes: RouteOptions[] = []
  app.addHook('onRoute', (route) => void (route.method !== 'HEAD' && routes.push(route)))
  return routes
}

/** Leaves first. */
function mapTree<T>(value: T, change: (copy: Tree, original: Tree) => Tree): T {
  if (Array.isArray(value)) return value.map((item: unknown) => mapTree(item, change)) as T
  if (typeof value !== 'object' || value === null) return value
  const copy = Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapTree(item, change)]))
  return change(copy, value as Tree) as T
}

/** By content, as TypeBox copies a schema to make it optional. The plugin rewrites schemas, and keeps the mark. */
function marker(): <T>(schema: T) => T {
  const names = new Map(Object.entries(namedSchemas).map(([name, schema]) => [JSON.stringify(schema), name]))
  return (schema) =>
    mapTree(schema, (copy, original) => {
      const name = names.get(JSON.stringify(original))
      return name ? { ...copy, [NAME_MARK]: name } : copy
    })
}

function withNamedSchemas<Document extends { components?: object }>(document: Document): Document {
  const schemas: Tree = {}
  const referring = mapTree(document, ({ [NAME_MARK]: name, ...schema }) => {
    if (typeof name !== 'string') return schema
    schemas[name] ??= schema
    return { $ref: `#/components/schemas/${name}` }
  })
  return { ...referring, components: { ...referring.components, schemas } }
}

function annotate(operation: Operation): void {
  const { operationId, parameters = [], requestBody, responses } = operation
  const { params, query, header, body } = examples[operationId] ?? {}
  const { access } = rights.get(operationId)!
  operation['x-right'] = access
  if (access === 'open') operation.security = []
  responses.default ??= problemReply
  if (body !== undefined) requestBody!.content[JSON_TYPE]!.example = body
  for (const parameter of parameters) {
    parameter.example = { path: params, query, header }[parameter.in]?.[parameter.name]
    // Swagger UI and generated clients would send it, and a JSON body refuses options in the query.
    const { default: usual, ...schema } = parameter.schema
    if (usual === undefined) continue
    parameter.schema = schema
    parameter.description = [parameter.description, `By default ${JSON.stringify(usual)}`]
      .filter(Boolean)
      .join('. ')
  }
}

/**
 * An instance whose `swagger()`, once it is ready, gives the document of `routes`. It is apart from the one that serves
 * them, so that a rank starts without loading the plugin.
 */
export async function describeRoutes(
  routes: RouteOptions[],
  log: FastifyBaseLogger,
  serverUrl: string,
): Promise<FastifyInstance> {
  const described = Fastify({ ...sharedOptions(log), exposeHeadRoutes: false })
  const marked = marker()
  await described.register(import('@fastify/swagger'), {
    openapi: {
      openapi: '3.1.0',
      info: {
        title: 'hcomd',
        version,
        description:
          "Embedding tables, remote memory and collectives. Any rank answers for the whole cluster. An operation's `x-right` is the access that its token needs.",
        license: { name: 'Apache-2.0', identifier: 'Apache-2.0' },
      },
      tags: Object.entries(tagDescriptions).map(([name, description]) => ({ name, description })),
      security: [{}, { token: [] }],
      components: {
        securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
        responses: {
          Problem: {
            description: 'An error',
            content: { 'application/problem+json': { schema: marked(Problem) as object } },
          },
        },
      },
    },
    transformObject(document) {
      const { openapiObject } = document as Extract<typeof document, { openapiObject: unknown }>
      const whole = withNamedSchemas(openapiObject)
      for (const path of Object.values(whole.paths ?? {}))
        Object.values(path as Record<string, Operation>).forEach(annotate)
      // Only now, as the plugin takes no relative URL.
      const { openapi, info } = whole
      return { openapi, info, servers: [{ url: serverUrl, description: 'Any rank' }], ...whole }
    },
  })
  for (const { method, url, schema } of routes)
    if (!schema?.hide) described.route({ method, url, schema: marked(schema), handler: refuseUnknownRoute })
  return described
}
