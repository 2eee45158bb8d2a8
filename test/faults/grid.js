// Every fault, before, during and after a job, on both links, striking each rank in turn.
//   node test/faults/grid.js [PATTERN | --third]    with --third, each fault strikes each rank at one moment
import t from 'tap'
import { COORDINATOR, prepareCells, runCell } from './cell.js'
import { faults, startFaultyCluster } from './faulty-cluster.js'
import { enterNamespaces } from './network.js'

const silenceMs = 1500
const LINKS = { shm: ['a', 'a', 'a'], ucx: ['a', 'b', 'c'] }
const ROLES = { 'rank 0': 0, 'the coordinator': COORDINATOR, 'a member': 2 }
const MOMENTS = ['before', 'during', 'after']
const third = process.argv[2] === '--third'
const only = new RegExp((!third && process.argv[2]) || '')

// First, as this process waits inside enterNamespaces for as long as the test takes.
t.setTimeout(1_200_000)
await enterNamespaces()

for (const [link, serverIds] of Object.entries(LINKS)) {
  t.test(link, { timeout: 900_000 }, async (t) => {
    const cluster = await startFaultyCluster(t, { serverIds, silenceMs })
    await prepareCells(cluster)
    const kinds = Object.keys(faults).filter((name) => name !== 'cutData' || link === 'ucx')
    for (const [turn, fault] of kinds.entries()) {
      for (const moment of MOMENTS) {
        for (const [role, rank] of Object.entries(ROLES)) {
          const name = `${link}: ${fault} of ${role} ${moment} a job`
          const cell = { victim: cluster.ranks[rank], fault, moment, silenceMs }
          const isInThird = moment === MOMENTS[(turn + rank + Number(link === 'ucx')) % MOMENTS.length]
          if (!only.test(name) || (third && !isInThird)) continue
          const logStarts = cluster.ranks.map(({ log }) => log.length)
          await t.test(name, { timeout: 120_000 }, async (t) => {
            await runCell(t, cell).catch((error) => t.error(error))
            if (t.passing()) return
            const logs = cluster.ranks.map(({ log, rank }) => log.slice(logStarts[rank]))
            t.comment(
              logs
                .join('')
                .match(/.*(is down|stalled).*/g)
                ?.join('\n'),
            )
          })
        }
      }
    }
  })
}
