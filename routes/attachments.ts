import { type AttachTicket, listAttachments } from '../schemas/attachments.js'
import type { Cluster } from '../src/base/cluster/cluster.js'
import type { Attachments } from '../src/services/attachments/attachments.js'
import type { App } from './http/app.js'
import { visibleTo } from './rights.js'
import type { Tokens } from '../src/base/rights/tokens.js'

/** Before the routes that give tickets. */
export function attachmentRoutes(
  app: App,
  cluster: Cluster,
  attachments: Attachments,
  tokens: Tokens | undefined,
): void {
  tokens?.on('revoked', () => attachments.endRevoked(tokens))
  app.addHook('onRoute', (route) => {
    if (!route.url.endsWith('/attach')) return
    route.preSerialization = ({ token }, _, payload, done) => {
      attachments.tie((payload as AttachTicket).ticket, token)
      done(null, payload)
    }
  })

  app.get('/v1/attachments', { schema: listAttachments }, async ({ token }) => ({
    items: visibleTo(token, await attachments.list(cluster.ranks)),
  }))
}
