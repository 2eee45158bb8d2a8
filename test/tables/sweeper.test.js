import t from 'tap'
import { Upkeep } from '../../dist/src/services/tables/upkeep.js'
import { until } from '../support/processes.js'

t.test("a sweep never waits for the catalog in its shard's turn, which a drop needs", async (t) => {
  const turns = { begun: 0, ended: 0 }
  const shard = {
    memory: { shape: { timed: true }, size: { rowCount: 1 }, findOldKeys: async () => undefined },
    betweenWrites: (work) => (turns.begun++, work().finally(() => turns.ended++)),
  }
  const cluster = { rank: 0, notice() {}, requireServing() {} }
  const catalog = { whenCurrent: () => (turns.begun > 0 ? new Promise(() => {}) : undefined) }
  new Upkeep(cluster, catalog).review({ spec: { ttlMs: 1, timed: true }, shards: new Map([[0, shard]]) })
  t.ok(await until('the turn to end', () => turns.ended === 1, 5000))
  shard.closed = true
})
