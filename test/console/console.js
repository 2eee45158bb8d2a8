// Not part of `npm test`, as it needs Chromium: .ci/steps/console.sh runs it.
import t from 'tap'
import { Client } from '../../dist/src/client/index.js'
import { fileOf } from '../weights/files.js'
import { startCluster } from '../support/cluster.js'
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
const { shows, submit } = page

/** In the page: of a badge's text on its ground, over all states. */
function leastContrast(badge) {
  const { defaultView: view } = badge.ownerDocument
  const canvas = badge.ownerDocument.createElement('canvas').getContext('2d')
  const lightOf = (...colours) => {
    for (const fillStyle of colours) Object.assign(canvas, { fillStyle }).fillRect(0, 0, 1, 1)
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map(
      (byte) => ((byte / 255 + 0.055) / 1.055) ** 2.4,
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05
  }
  const contrasts = ['queued', 'running', 'failed', 'cancelled', 'up'].map((state) => {
    badge.dataset.state = state
    const { color, backgroundColor } = view.getComputedStyle(badge)
    const ratio =
      lightOf(color) / lightOf(view.getComputedStyle(badge.closest('.card')).backgroundColor, backgroundColor)
    return Math.max(ratio, 1 / ratio)
  })
  return Math.min(...contrasts)
}

t.test('it asks for the token, and then shows ranks and tables', async (t) => {
  await page.goto(url)
  await submit('#token', 'wrong', 'Connect')
  await shows(t, '#trouble', /not this cluster’s token/)
  t.equal(await page.inputValue('#token'), '')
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
    /^words, at .*\s+new york\s+0\.1, 2\s+<img src=x .*>\s+3, NaN\s+absent\s+not in this table/,
  )
  await page.selectOption('#lookup-table', 'ids')
  await submit('#lookup-keys', '18446744073709551615, 1', 'Look up')
  await shows(t, '#lookup-result', /18446744073709551615\s+7\s+1\s+not in/)
  await submit('#lookup-keys', '<b>', 'Look up')
  await shows(t, '#lookup-result', /keys\[0\] is "<b>"/)
  t.equal(await page.locator('main img, #lookup-result b').count(), 0)
})

t.test('the lookup box is exact, and shows nothing that is out of date', async (t) => {
  const wide = client.table('wide')
  await wide.create({ dim: 20, keyType: 'string', optimizer: { type: 'adam', lr: 0.5 } })
  await wide.write(
    ['key ', 'near'],
    Float32Array.from({ length: 40 }, (_, at) => 123456 + at),
  )
  await shows(t, '#tables', /adam at 0\.5/)
  await submit('#lookup-keys', '18446744073709551616', 'Look up')
  await shows(t, '#lookup-result', /past the largest key/)
  await page.selectOption('#lookup-table', 'wide')
  await shows(t, '#lookup-result', /^$/)
  await submit('#lookup-keys', 'key ', 'Look up')
  await page.getByText('4 more').click()
  await shows(t, '#lookup-result', /"key "\s+123456, 123457, .*123475/s)
  await submit('#lookup-keys', 'key ', 'Neighbours')
  await shows(t, '#lookup-result', /Nearest in wide.*near \(1\.000\)/s)
  await wide.drop()
  await shows(t, '#lookup-result', /^$/)
})

t.test('at phone width nothing spills, and badges can be read', async (t) => {
  await page.setViewportSize({ width: 360, height: 740 })
  t.teardown(() => page.setViewportSize({ width: 1240, height: 800 }))
  const spilling = (all) =>
    all.filter((node) => node.scrollWidth > node.clientWidth + 1).map((node) => node.outerHTML.slice(0, 80))
  t.strictSame(await page.locator('html, .card, .per-rank .row').evaluateAll(spilling), [])
  for (const colorScheme of ['dark', 'light']) {
    await page.emulateMedia({ colorScheme })
    t.ok((await page.locator('#ranks .state').first().evaluate(leastContrast)) >= 4.5, colorScheme)
  }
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

t.test('among many jobs, Cancel and the focus stay with theirs, and the frozen rank is named', async (t) => {
  cluster.ranks[2].signal('SIGSTOP')
  t.teardown(() => cluster.ranks[2].signal('SIGCONT'))
  const ids = []
  while (ids.length < 120)
    ids.push((await cluster.ranks[0].must('POST', '/v1/collectives', { op: 'barrier' })).id)
  const cancelOf = (id) => page.getByRole('button', { name: `Cancel barrier ${id}`, exact: true })
  await shows(t, '#jobs', /and 70 more that wait/)
  await shows(t, '#trouble', /^Rank 2 is not answering/)
  await cancelOf(ids[1]).dblclick({ delay: 150 })
  await shows(t, `[data-job="${ids[1]}"]`, /cancelled/)
  t.equal((await client.job(ids[2]).describe()).state, 'queued')
  await cancelOf(ids[3]).focus()
  await client.job(ids[2]).cancel()
  await shows(t, `[data-job="${ids[2]}"]`, /cancelled/)
  t.equal(await page.locator(':focus').getAttribute('aria-label'), `Cancel barrier ${ids[3]}`)
  await Promise.all(ids.slice(90).map((id) => client.job(id).cancel()))
  await shows(t, '#jobs', /and 38 more that wait/)
  t.equal(
    await page.locator(`[data-job="${ids[2]}"]`).count(),
    1,
    'a job that was on show outlasts 20 newer ends',
  )
  await Promise.all(ids.map((id) => client.job(id).cancel()))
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
  await client.request('PUT', '/v1/groups/pair', { ranks: [0, 1] })
  cluster.ranks[1].signal('SIGSTOP')
  const orphan = await client.collective({ op: 'barrier', group: 'pair' }, { wait: false })
  await shows(t, `[data-job="${orphan.id}"]`, /queued/)
  await cluster.ranks[0].kill()
  cluster.ranks[1].signal('SIGCONT')
  await shows(t, '#trouble', /Connection to 127\.0\.0\.1:\d+ lost/)
  await shows(t, '#ranks', /^(?!.*\bup\b).*unknown/s)
  await submit('#lookup-keys', '1', 'Look up')
  await shows(t, '#lookup-result', /did not answer/)
  await Promise.all([cluster.ranks[0].start(), cluster.ranks[2].start()])
  await cluster.allUp()
  await page.locator('#trouble').waitFor({ state: 'hidden' })
  await shows(t, `[data-job="${orphan.id}"]`, /failed.*has lost it/s)
  const { id } = await client.collective({ op: 'barrier' })
  await shows(t, `[data-job="${id}"]`, /succeeded/)
})

t.test('Swagger UI lists the routes, and neither page needs anything from outside', async (t) => {
  await page.getByRole('link', { name: 'API reference' }).click()
  await shows(t, '#swagger-ui', /Look up rows, and optionally pool them/)
  t.strictSame(page.troubles, [])
})
