// Prints openapi.yaml, from the routes of a rank that is built and never started.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pino } from 'pino'
import { stringify } from 'yaml'
import { describeRoutes } from '../../routes/http/openapi.js'
import { buildRank } from '../app.js'
import { DEFAULT_PORT } from './options.js'

const dataDir = mkdtempSync(join(tmpdir(), 'hcomd-'))
const log = pino({ level: 'silent' })
const { app, routes } = await buildRank(
  {
    rank: 0,
    urls: [new URL('http://127.0.0.1')],
    serverId: 'openapi',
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
  log,
)
await app.ready()
const described = await describeRoutes(routes, log, `http://127.0.0.1:${DEFAULT_PORT}`)
await described.ready()
rmSync(dataDir, { recursive: true })
// Through JSON, so that a schema used twice is written twice, not as a YAML alias that some tools refuse.
process.stdout.write(stringify(JSON.parse(JSON.stringify(described.swagger()))), () => process.exit(0))
