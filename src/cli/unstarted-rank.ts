// A rank that is built and never started, for what can be learnt from its routes.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pino } from 'pino'
import { buildRank, type Rank } from '../app.js'

/** The caller must end the process. */
export async function unstartedRank(): Promise<Rank> {
  const dataDir = mkdtempSync(join(tmpdir(), 'hcomd-'))
  process.on('exit', () => rmSync(dataDir, { recursive: true }))
  const rank = await buildRank(
    {
      rank: 0,
      urls: [new URL('http://127.0.0.1')],
      serverId: 'unstarted',
      hostAddress: '127.0.0.1',
      dataDir,
      engine: 'host',
      remoteAccess: 'staged',
      hcclStuckMs: 0,
      peerSecret: '',
      memoryLimitBytes: 2 ** 26,
      silenceMs: 3000,
      replicas: 1,
    },
    pino({ level: 'silent' }),
  )
  await rank.app.ready()
  return rank
}
