// Takes the README's picture of the console, from a real cluster under load: node test/console/screenshot.js [FILE] [PHONE_FILE]
import { randomInt } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { Client } from '../../dist/src/client/index.js'
import { startReplicated } from '../replicas/support.js'
import { fileOf } from '../weights/files.js'
import { ROOT, runHcomd } from '../support/processes.js'
import { openPage } from './browser.js'

const ROWS = 400_000
const REGION_BYTES = 384 << 20
const CHART_MS = Number(process.env.CHART_MS ?? 60_000)

t.setTimeout(600_000)
const { urls } = await startReplicated(t, {
  ranks: 4,
  args: ['--memory-limit', '1GiB', '--server-id', 'server-a'],
})
const client = new Client(urls)
await runHcomd(['import', 'words', `${ROOT}examples/words.txt`, '--url', urls[0]])
await client.table('items').create({
  dim: 128,
  keyType: 'index',
  rows: ROWS,
  dtype: 'float16',
  durable: false,
  optimizer: { type: 'adagrad', lr: 0.05 },
})
await client.weights('policy').create()
await client.weights('policy').publish(fileOf(1), { labels: { step: '1200' } })
await client.region('weights').create({ bytes: REGION_BYTES })
const onWeights = { dtype: 'float32', count: REGION_BYTES / 4, input: { region: 'weights' } }
await client.collective({ op: 'broadcast', root: 0, ...onWeights })

const page = await openPage(t, urls[0])
await page.goto(urls[0])
await page.selectOption('#lookup-table', 'words')
await page.fill('#lookup-keys', 'cat\ndog\nunicorn')
await page.getByRole('button', { name: 'Look up' }).click()

const keys = Int32Array.from({ length: 128 }, () => randomInt(ROWS))
for (const end = Date.now() + CHART_MS; Date.now() < end; await sleep(1))
  await client.table('items').lookup(keys)

await client.collective({ op: 'allreduce', ...onWeights }, { wait: false })
await client.collective({ op: 'allreduce', ...onWeights }, { wait: false })
await page.locator('.job [data-state="running"] .bar:not([aria-valuenow="0"])').first().waitFor()
await page.screenshot({ path: process.argv[2] ?? `${ROOT}docs/console.png`, fullPage: true })
if (process.argv[3]) {
  await page.setViewportSize({ width: 375, height: 740 })
  await page.screenshot({ path: process.argv[3], fullPage: true })
}
t.strictSame(page.troubles, [])
