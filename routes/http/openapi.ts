import Fastify, { type FastifyBaseLogger, type FastifyInstance, type RouteOptions } from 'fastify'
import { Problem } from '../../schemas/basics.js'
import { version } from '../../src/contract/version.js'
import type { App } from './app.js'
import { refuseUnknownRoute } from './problems.js'
import { sharedOptions } from './server.js'

const problemReply = { $ref: '#/components/responses/Problem' }

/** Before the routes, with which the list fills. */
export function listRoutes(app: App): RouteOptions[] {
  const routes: RouteOptions[] = []
  app.addHook('onRoute', (route) => void routes.push(route))
  return routes
}

/**
 * An instance whose `swagger()`, once it is ready, gives the document of `routes`. It is apart from the one that serves
 * them, so that a rank starts without loading the plugin.
 */
export async function describeRoutes(
  routes: RouteOptions[],
  log: FastifyBaseLogger,
): Promise<FastifyInstance> {
  const described = Fastify(sharedOptions(log))
  await described.register(import('@fastify/swagger'), {
    openapi: {
      openapi: '3.1.0',
      info: {
        title: 'hcomd',
        version,
        description:
          'Embedding tables, remote memory and collectives. Any rank answers for the whole cluster.',
        license: { name: 'Apache-2.0', identifier: 'Apache-2.0' },
      },
      security: [{}, { token: [] }],
      components: {
        securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
        responses: {
          Problem: {
            description: 'An error',
            content: { 'application/problem+json': { schema: Problem as object } },
          },
        },
      },
    },
    transformObject(document) {
      const { openapiObject } = document as Extract<typeof document, { openapiObject: unknown }>
      for (const path of Object.values(openapiObject.paths ?? {})) {
        for (const { responses } of Object.values(
          path as Record<string, { responses: Record<string, object> }>,
        )) {
          responses.default ??= problemReply
        }
      }
      return openapiObject
    },
  })
  for (const { method, url, schema } of routes)
    if (!schema?.hide) described.route({ method, url, schema, handler: refuseUnknownRoute })
  return described
}
