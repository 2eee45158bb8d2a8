// The first start on a copy of test/fixtures/format-1, with a fault at one of its calls.
//   node test/power/migration.js [SEED] [cut|kill|ENOSPC ...]    tries every call
import { deepStrictEqual } from 'node:assert'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { expectedRows, samples } from '../storage/sample-tables.js'
import { until } from '../support/cluster.js'
import { ROOT } from '../support/processes.js'
import { scanAll } from '../tables/forms.js'
import { seededChooser } from './image.js'
import { becomeReady, clusterOnDisks, isOrderlyRefusal, isRunning, readiness } from './machines.js'
import { randomSource } from './random.js'

export const FAULTS = ['cut', 'kill', 'ENOSPC']

export class Migration {
  static async create(t, seed) {
    const migration = Object.assign(new Migration(), { random: randomSource(seed) })
    migration.cluster = await clusterOnDisks(t, { ranks: 2 })
    await migration.#firstStart()
    /** How many calls an undisturbed one makes. */
    migration.calls = Math.max(...migration.cluster.ranks.map(({ disk }) => disk.calls().length))
    return migration
  }

  /** Strikes each rank at its call of `nths`, and throws unless the folders then open whole. Gives those calls. */
  async survive(fault, nths) {
    const { cluster, random } = this
    const full = {
      action: 'ENOSPC',
      statfsAgrees: true,
      lasting: random.percent(50),
      shortWrite: random.percent(50),
    }
    const ends = await this.#firstStart(
      nths.map((nth) => ({ nth, ...(fault === 'ENOSPC' ? full : { action: 'stop' }) })),
    )
    for (const end of ends)
      if (end.signal !== 'SIGKILL' && !(fault === 'ENOSPC' && isOrderlyRefusal(end)))
        throw new Error(`the start ended with ${end.signal ?? end.code}:\n${end.stderr}`)
    const struck = cluster.ranks.map(({ disk }) => disk.calls().find(({ action }) => action)?.call)
    for (const { disk } of cluster.ranks) {
      if (fault === 'cut') disk.cut(seededChooser(random))
      else disk.crash()
    }
    await this.#requireWhole()
    if (fault !== 'kill') return struck
    // The second start must not have built on what the first left unsynced.
    for (const { disk } of cluster.ranks) disk.cut(seededChooser(random))
    await this.#requireWhole()
    return struck
  }

  /** Until each rank has ended or serves. */
  async #firstStart(faults) {
    await this.cluster.kill()
    for (const rank of this.cluster.ranks) {
      rank.disk.format(join(ROOT, `test/fixtures/format-1/rank-${rank.rank}`))
      if (faults) rank.disk.inject(faults[rank.rank])
      rank.spawn()
    }
    for (const rank of this.cluster.ranks)
      await until('the first start', async () => !isRunning(rank) || (await readiness(rank)), 90_000)
    await becomeReady(this.cluster.ranks)
    return this.cluster.kill()
  }

  async #requireWhole() {
    const { ranks } = this.cluster
    for (const rank of ranks) {
      rank.disk.inject()
      rank.spawn()
    }
    if (!(await becomeReady(ranks)))
      throw new Error(`a later start failed:\n${ranks.find((rank) => !isRunning(rank)).log}`)
    await this.cluster.allUp()
    for (const sample of samples) {
      deepStrictEqual(new Map(await scanAll(ranks[0], sample.path)), expectedRows(sample))
    }
    await ranks[1].must('GET', '/v1/regions/weights')
    await ranks[1].must('GET', '/v1/groups/pair')
    await this.cluster.kill()
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [seed = 1, ...faults] = process.argv.slice(2)
  const migration = await Migration.create({ teardown() {} }, Number(seed))
  // The ranks make the same calls, so they share them out.
  for (const fault of faults.length > 0 ? faults : FAULTS) {
    for (let nth = 1; nth <= migration.calls + 1; nth += 2) {
      const outcome = await migration.survive(fault, [nth, nth + 1]).catch((error) => {
        process.exitCode = 1
        return `FAILED: ${error.message}`
      })
      console.log(`${fault} at calls ${nth} and ${nth + 1} of ${migration.calls}: ${outcome}`)
    }
  }
  await migration.cluster.kill()
}
