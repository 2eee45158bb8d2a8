// Prints openapi.yaml.
import { stringify } from 'yaml'
import { describeRoutes } from '../../routes/http/openapi.js'
import { DEFAULT_PORT } from './options.js'
import { unstartedRank } from './unstarted-rank.js'

const { app, routes } = await unstartedRank()
const described = await describeRoutes(routes, app.log, `http://127.0.0.1:${DEFAULT_PORT}`)
await described.ready()
// Through JSON, so that a schema used twice is written twice, not as a YAML alias that some tools refuse.
process.stdout.write(stringify(JSON.parse(JSON.stringify(described.swagger()))), () => process.exit(0))
