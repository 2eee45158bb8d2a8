// Not part of `npm test`, as it needs Chromium: .ci/steps/console.sh runs it.
import t from 'tap'
import { Client } from '../../dist/src/client/index.js'
import { fileOf } from '../weights/files.js'
import { startCluster, until } from '../support/cluster.js'
import { openPage } from './browser.js'

t.setTimeout(300_000)
const token = 'a/b+c=='
const MARKUP = '<img src=x onerror="document.title=1">'
const cluster = await startCluster(t, { ranks: 3, token, args: ['--silence-ms', 60_000] })
const [url] = cluster.urls
const client = new Client(url, { token })
const words = client.table('words')
await words.create({ dim: 2, keyType: 'string' })
await words.write(['new york', MARKUP], Float32Array.of(0.1, 2, 3, NaN))
await client.table('ids').create({ dim: 1, keyType: 'uint64' })
await client.table('ids').write([2n ** 64n - 1n], Float32Array.of(7))

const page = await openPage(t, url)
const textOf = (selector) => page.locator(selector).innerText()

/** Waits for the text to match. */
async function shows(t, selector, pattern) {
  await until(`${selector} to show ${pattern}`, async () => pattern.test(await textOf(selector))).catch(
    () => {},
  )
  t.match(await textOf(selector), pattern)
}

async function submit(selector, text, button) {
  await page.fill(selector, text)
  await page.getByRole('button', { name: button }).click()
}

t.test('it asks for the token, and then shows ranks and tables', async (t) => {
  await page.goto(url)
  await submit('#token', 'wrong', 'Connect')
  await shows(t, '#trouble', /not this cluster’s token/)
  await submit('#token', ` ${token} `, 'Connect')
  await shows(t, '#summary', /3 of 3 ranks up/)
  await shows(t, '#ranks > :nth-child(2)', /Rank 1\s+up\s.*shm link\s.* of \d.*B/)
  await shows(
    t,
    '#tables tr:has-text("words")',
    /2 × float32, string keys\s+2\s.*r0\s+\d\s+r1\s+\d\s+r2\s+\d/s,
  )
})

t.test("a lookup shows users' text as text", async (t) => {
  await page.selectOption('#lookup-table', 'words')
  await submit('#lookup-keys', `new york\n${MARKUP}\nabsent\n`, 'Look up')
  await shows(
    t,
    '#lookup-result',
    /^new york\s+0\.1, 2\s+<img src=x .*>\s+3, NaN\s+absent\s+not in this table/,
  )
  await page.selectOption('#lookup-table', 'ids')
  await submit('#lookup-keys', '18446744073709551615, 1', 'Look up')
  await shows(t, '#lookup-result', /^18446744073709551615\s+7\s+1\s+not in/)
  await submit('#lookup-keys', '<b>', 'Look up')
  await shows(t, '#lookup-result', /keys\[0\] is "<b>"/)
  t.equal(await page.locator('main img, #lookup-result b').count(), 0)
})

t.test('lookups show in the charts', async (t) => {
  const busy = setInterval(() => words.lookup(['new york']), 10)
  t.teardown(() => clearInterval(busy))
  await shows(t, '#rate-now', /^[1-9]\d+\/s/)
  await shows(t, '#latency-now', /median [\d.]+ ms · p99 [\d.]+ ms/)
  // The first reading is only a dot.
  t.match(await page.locator('#rate path[d*="L"]').getAttribute('d'), /L\S+ -\d/)
})

t.test("another rank's job shows live, and can be cancelled", async (t) => {
  const other = new Client(cluster.urls[1], { token })
  const done = await other.collective({ op: 'allreduce', dtype: 'int32', inputs: [[1], [2], [3]] })
  await shows(t, `[data-job="${done.id}"]`, /allreduce.*succeeded.*r2\s+4 B/s)
  t.equal(await page.locator(`[data-job="${done.id}"] [aria-valuenow="100"]`).count(), 3)

  cluster.ranks[2].signal('SIGSTOP')
  t.teardown(() => cluster.ranks[2].signal('SIGCONT'))
  const { id } = await other.collective({ op: 'barrier' }, { wait: false })
  await page.locator(`[data-job="${id}"]`).getByRole('button', { name: 'Cancel' }).click()
  await shows(t, `[data-job="${id}"]`, /barrier.*cancelled/s)
  t.has(await other.job(id).describe(), { state: 'cancelled' })
})

t.test('weights show with their version on each rank, and labels as text', async (t) => {
  const weights = client.weights('policy')
  await weights.create()
  const { id } = await weights.publish(fileOf(1), { labels: { note: MARKUP } })
  await shows(t, '#weights tr', /policy\s+keeps 2, durable\s+1\s.*r0\s+v1\s+r1\s+v1\s+r2\s+v1/s)
  await shows(t, `[data-job="${id}"]`, /publish policy v1.*succeeded\s+note=<img/s)
  t.equal(await page.locator('main img').count(), 0)
})

t.test('it shows a lost rank and a lost connection, and comes back', async (t) => {
  await cluster.ranks[2].kill()
  await shows(t, '#ranks > :nth-child(3)', /Rank 2\s+down/)
  await shows(t, '#tables tr:has-text("words")', /r2\s+down/)
  await cluster.ranks[0].kill()
  await shows(t, '#trouble', /Connection to 127\.0\.0\.1:\d+ lost/)
  await Promise.all([cluster.ranks[0].start(), cluster.ranks[2].start()])
  await cluster.allUp()
  await page.locator('#trouble').waitFor({ state: 'hidden' })
  const { id } = await client.collective({ op: 'barrier' })
  await shows(t, `[data-job="${id}"]`, /succeeded/)
})

t.test('Swagger UI lists the routes, and neither page needs anything from outside', async (t) => {
  await page.getByRole('link', { name: 'API reference' }).click()
  await shows(t, '#swagger-ui', /Look up rows, and optionally pool them/)
  t.strictSame(page.troubles, [])
})
