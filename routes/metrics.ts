import { getMetrics } from '../schemas/cluster.js'
import type { Series } from '../src/services/metrics/durations.js'
import type { Metrics } from '../src/services/metrics/metrics.js'
import type { App } from './http/app.js'

/** Before the other routes, which it times. */
export function metricRoutes(app: App, metrics: Metrics): void {
  const { registry, requests } = metrics
  const seriesByRoute = new Map<object, Partial<Record<number, Series>>>()
  app.addHook('onResponse', ({ routeOptions: { config } }, { statusCode: status, elapsedTime }, done) => {
    let byStatus = seriesByRoute.get(config)
    if (!byStatus) seriesByRoute.set(config, (byStatus = {}))
    byStatus[status] ??= requests.series({
      method: String(config.method ?? 'any'),
      route: config.url ?? 'unknown',
      status,
    })
    byStatus[status].observe(elapsedTime)
    done()
  })

  app.get('/metrics', { schema: getMetrics, config: { always: true } }, ({ token }, reply) => {
    void reply.type(registry.contentType)
    return metrics.text(token.names)
  })
}
