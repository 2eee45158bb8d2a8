import { getMetrics } from '../schemas/cluster.js'
import type { Metrics } from '../src/metrics/metrics.js'
import type { App } from './http/server.js'

/** Before the other routes, which it times. */
export function metricRoutes(app: App, { registry, requests }: Metrics): void {
  app.addHook('onResponse', ({ method, routeOptions }, { statusCode, elapsedTime }, done) => {
    requests.observe({ method, route: routeOptions.url ?? 'unknown', status: statusCode }, elapsedTime / 1000)
    done()
  })

  app.get('/metrics', { schema: getMetrics, config: { always: true } }, (_, reply) => {
    void reply.type(registry.contentType)
    return registry.metrics()
  })
}
