// Starts Swagger UI. Paths are relative, so a proxy may add a prefix.
import { OWN_PAGE } from './api.js'

declare function SwaggerUIBundle(options: object): void

const spec = (await (await fetch('docs/json')).json()) as object
SwaggerUIBundle({
  dom_id: '#swagger-ui',
  spec: { ...spec, servers: [{ url: new URL('.', location.href).href.slice(0, -1) }] },
  validatorUrl: null,
  requestInterceptor: (request: { headers: object }) => ({
    ...request,
    headers: { ...request.headers, ...OWN_PAGE },
  }),
})
