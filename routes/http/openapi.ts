import swagger from '@fastify/swagger'
import { Problem } from '../../schemas/basics.js'
import { version } from '../../src/contract/version.js'
import type { App } from './app.js'

const problemReply = { $ref: '#/components/responses/Problem' }

/** Before the routes, whose schemas it collects. `app.swagger()` then gives the document. */
export async function describeRoutes(app: App): Promise<void> {
  await app.register(swagger, {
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
}
