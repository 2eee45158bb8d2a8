// The console at / and Swagger UI at /docs. They hold no data, so they need no token.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import serveStatic from '@fastify/static'
import swaggerUi from '@fastify/swagger-ui'
import type { App } from './http/app.js'

/** From dist/routes: the page as it is written, and its compiled scripts. */
const CONSOLE_FOLDERS = ['../../src/console/static', '../src/console'].map((folder) =>
  fileURLToPath(new URL(folder, import.meta.url)),
)
const CONSOLE_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

export function pageRoutes(app: App): void {
  void app.register(async (pages) => {
    pages.addHook('onRoute', (route) => {
      route.config = { ...route.config, open: true, always: true }
      route.schema = { ...route.schema, hide: true }
    })
    await pages.register(serveStatic, {
      root: CONSOLE_FOLDERS,
      prefix: '/console/',
      allowedPath: (path) => /^\/[a-z-]+\.(js|css|svg)$/.test(path),
      serveDotFiles: false,
    })
    pages.get('/', (_, reply) =>
      reply
        .header('content-security-policy', CONSOLE_POLICY)
        .type('text/html; charset=utf-8')
        .send(readFileSync(join(CONSOLE_FOLDERS[0]!, 'index.html'))),
    )
    await pages.register(swaggerUi, {
      routePrefix: '/docs',
      theme: { title: 'hcomd API' },
      uiConfig: { layout: 'BaseLayout' },
    })
  })
}
