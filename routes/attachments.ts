import { listAttachments } from '../schemas/attachments.js'
import type { Cluster } from '../src/base/cluster/cluster.js'
import type { Attachments } from '../src/services/attachments/attachments.js'
import type { App } from './http/app.js'

export function attachmentRoutes(app: App, cluster: Cluster, attachments: Attachments): void {
  app.get('/v1/attachments', { schema: listAttachments }, async () => ({
    items: await attachments.list(cluster.ranks),
  }))
}
