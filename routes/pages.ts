// The console at / and Swagger UI at /docs. They hold no data, so they need no token.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { FastifyBaseLogger, FastifyInstance, FastifyReply, RouteOptions } from 'fastify'
import type { App } from './http/app.js'
import { describeRoutes } from './http/openapi.js'
import { answerWithProblems } from './http/problems.js'

/** From dist/routes: the page as it is written, and its compiled scripts. */
const CONSOLE_FOLDERS = ['../../src/console/static', '../src/console'].map((folder) =>
  fileURLToPath(new URL(folder, import.meta.url)),
)
const CONSOLE_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

const PAGE = { config: { open: true, always: true, page: true }, schema: { hide: true } }

async function fileServer(routes: RouteOptions[], log: FastifyBaseLogger): Promise<FastifyInstance> {
  const server = await describeRoutes(routes, log, '..')
  answerWithProblems(server)
  await server.register(import('@fastify/static'), {
    root: CONSOLE_FOLDERS,
    prefix: '/console/',
    allowedPath: (path) => /^\/[a-z-]+\.(js|css|svg)$/.test(path),
    serveDotFiles: false,
  })
  // For its files and the document. Its own page has absolute paths.
  await server.register(import('@fastify/swagger-ui'), { routePrefix: '/docs' })
  await server.ready()
  return server
}

export function pageRoutes(app: App, routes: RouteOptions[]): void {
  const page = (file: string, reply: FastifyReply) =>
    reply.type('text/html; charset=utf-8').send(readFileSync(join(CONSOLE_FOLDERS[0]!, file)))
  app.get('/', PAGE, (_, reply) =>
    page('index.html', reply.header('content-security-policy', CONSOLE_POLICY)),
  )
  app.get('/docs', PAGE, (_, reply) => page('docs.html', reply))
  app.get('/docs/', PAGE, (_, reply) => reply.redirect('../docs'))

  // Its plugins would be a sixth of a rank's start, and most ranks never show a page.
  let files: Promise<FastifyInstance> | undefined
  for (const url of ['/console/*', '/docs/*']) {
    app.route({
      ...PAGE,
      method: ['GET', 'HEAD'],
      url,
      async handler(request, reply) {
        const server = await (files ??= fileServer(routes, app.log))
        reply.hijack()
        server.routing(request.raw, reply.raw)
      },
    })
  }
}
