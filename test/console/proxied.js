// The console and /docs behind a real nginx: as it comes, and under a prefix with the settings of the docs.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startCluster } from '../support/cluster.js'
import { startNginx } from '../support/nginx.js'
import { ROOT, tempDir } from '../support/processes.js'
import { openPage } from './browser.js'

t.setTimeout(300_000)
const [, documented] = /```nginx\n(.*?)```/s.exec(readFileSync(join(ROOT, 'docs/deployment.md'), 'utf8'))
const tokens = join(tempDir(), 'tokens.json')
writeFileSync(tokens, JSON.stringify([{ name: 'team', token: 'team', access: 'admin', names: ['items'] }]))

for (const [name, prefix, token, locationOf] of [
  ['stock nginx, without a token', '', undefined, (url) => `location / { proxy_pass ${url}; }`],
  [
    'under a prefix, with a token that has names',
    '/hcomd',
    'root',
    (url) => documented.replace('http://127.0.0.1:7700', url),
  ],
]) {
  t.test(name, async (t) => {
    const options = token && { token, args: ['--tokens', tokens], env: { TMPDIR: tempDir() } }
    const [rank] = (await startCluster(t, options)).ranks
    const origin = await startNginx(t, (listen) => `server { listen ${listen}; ${locationOf(rank.url)} }`)
    const page = await openPage(t, origin)
    for (const name of ['items', 'others'])
      await rank.must('PUT', `/v1/tables/${name}`, { dim: 2, keyType: 'uint64' })
    await rank.must('POST', '/v1/tables/items/write', {
      keys: [1, 2],
      vectors: [
        [1, 2],
        [3, 4],
      ],
    })

    await page.goto(origin + prefix)
    if (token) await page.submit('#token', 'team', 'Connect')
    await page.shows(t, '#tables', token ? /^(?!.*others).*items/s : /items.*others/s)
    await page.submit('#lookup-keys', '2', 'Look up')
    await page.shows(t, '#lookup-result', /2\s+3, 4/)
    const { id } = await rank.must('POST', '/v1/collectives?wait=true', { op: 'barrier' })
    if (!token) await page.shows(t, '#jobs', new RegExp(id))
    else {
      await rank.must('PUT', '/v1/groups/items', { ranks: [0, 1] })
      const later = await rank.must('POST', '/v1/collectives?wait=true', { op: 'barrier', group: 'items' })
      await page.shows(t, '#jobs', new RegExp(later.id))
      t.notMatch(await page.locator('#jobs').innerText(), id)
    }

    await page.getByRole('link', { name: 'API reference' }).click()
    if (token) {
      await page.getByRole('button', { name: 'Authorize' }).click()
      await page.fill('#auth-bearer-value', 'team')
      await page.getByRole('button', { name: 'Apply credentials' }).click()
      await page.locator('.close-modal').click()
    }
    const lookup = page.locator('#operations-Tables-lookUp')
    await lookup.locator('.opblock-summary-control').click()
    for (const button of ['Try it out', 'Execute']) await lookup.getByRole('button', { name: button }).click()
    await page.shows(t, '#operations-Tables-lookUp .live-responses-table', /200.*"vectors".*1,\s+2.*3,\s+4/s)
    t.equal(await page.locator('meta[name=viewport]').count(), 1)
    t.strictSame(page.troubles, [])
  })
}
