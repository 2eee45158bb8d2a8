// The alerts, the dashboard and the systemd unit, by their own tools and against a live rank.
import { spawnSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { parse, stringify } from 'yaml'
import { counters, startReplicated } from '../replicas/support.js'
import { MAIN, ROOT, runHcomd, tempDir } from '../support/processes.js'

const read = (file) => readFileSync(join(ROOT, 'deploy', file), 'utf8')

function passes(t, command, args, input) {
  const { status, stdout, stderr, error } = spawnSync(command, args, { input, encoding: 'utf8' })
  t.equal(status, 0, `${command} ${args[0]} ${args[1]}`, { stdout, stderr, error })
  return stderr
}

t.test('the alerts fire when they should', async (t) => {
  passes(t, 'promtool', ['test', 'rules', join(ROOT, 'deploy/prometheus/alerts.test.yml')])
  for (const { alert } of parse(read('prometheus/alerts.yml')).groups[0].rules)
    t.match(read('prometheus/alerts.test.yml'), alert)
})

t.test(
  "a live rank has every metric that they and the dashboard name, and passes Prometheus' linter",
  async (t) => {
    const { ranks } = await startReplicated(t)
    const table = await counters(ranks[0], 'counters')
    await table.read(ranks[0])
    await ranks[0].must('POST', '/v1/collectives?wait=true', { op: 'barrier' })
    const text = String(await ranks[0].must('GET', '/metrics'))
    passes(t, 'promtool', ['check', 'metrics'], text)

    const queries = JSON.parse(read('prometheus/grafana-dashboard.json')).panels.flatMap(({ targets }) =>
      targets.map(({ expr }) => expr),
    )
    const rules = queries.map((expr, at) => ({
      record: `panel${at}`,
      expr: expr.replaceAll('$__rate_interval', '1m'),
    }))
    const file = join(tempDir(), 'panels.yml')
    writeFileSync(file, stringify({ groups: [{ name: 'panels', rules }] }))
    passes(t, 'promtool', ['check', 'rules', file])
    const named = new Set([...queries, read('prometheus/alerts.yml')].join().match(/hcomd_\w+/g))
    t.ok(named.size > 15)
    t.strictSame(
      [...named].filter((name) => !new RegExp(`^${name}[ {]`, 'm').test(text)),
      [],
    )
  },
)

t.test('the systemd unit is sound, and has only flags that exist', async (t) => {
  const file = join(tempDir(), 'hcomd.service')
  writeFileSync(file, read('hcomd.service').replace('/usr/local/bin/hcomd', MAIN))
  t.notMatch(passes(t, 'systemd-analyze', ['verify', file]), /hcomd\.service/)
  const { stdout } = await runHcomd(['up', '--help'])
  for (const flag of read('hcomd.service').match(/--[a-z-]+/g)) t.match(stdout, `${flag} <`)
})
