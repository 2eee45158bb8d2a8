import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { parse } from 'yaml'
import { Event } from '../../dist/schemas/events.js'
import { limits } from '../../dist/src/contract/limits.js'
import { ROOT, runHcomd } from '../support/processes.js'

const read = (path) => readFileSync(join(ROOT, path), 'utf8')
const page = read('docs/headers.md')
const quoted = [...new Set(Array.from(page.matchAll(/`([^`]+)`/g), ([, text]) => text))]

t.test('every route in the header map exists', async (t) => {
  const { paths } = parse(read('openapi.yaml'))
  const routes = quoted.filter((text) => /^[A-Z]+ \//.test(text))
  t.ok(routes.length > 15)
  t.strictSame(
    routes.filter((route) => !paths[route.split(' ')[1]]?.[route.split(' ')[0].toLowerCase()]),
    [],
  )
})

/** The names of properties and parameters, and the values of enums. Prose does not count. */
function namesIn(node) {
  if (typeof node !== 'object' || node === null) return []
  const own = [...Object.keys(node.properties ?? {}), ...(node.enum ?? []), node.const, node.in && node.name]
  return [...own, ...Object.values(node).flatMap(namesIn)]
}

t.test('every field and value in it is in the API', async (t) => {
  // The document does not spell out the limits, the events or the output of `hcomd topology`.
  const names = new Set([
    ...namesIn(parse(read('openapi.yaml'))),
    ...Object.keys(limits),
    ...namesIn(Event),
    'deviceId',
  ])
  const fields = quoted.filter((text) => /^[a-z][\w.]*$/i.test(text) && !text.endsWith('.h'))
  t.ok(fields.length > 30)
  t.strictSame(
    fields.flatMap((field) => field.split('.')).filter((name) => !names.has(name)),
    [],
  )
})

t.test('every command and flag in it exists', async (t) => {
  const uses = quoted.filter((text) => text.startsWith('hcomd ')).map((text) => text.split(' ').slice(1))
  for (const command of new Set(uses.map(([command]) => command))) {
    const { stdout } = await runHcomd([command, '--help'])
    t.match(stdout, `Usage: hcomd ${command}`)
    for (const [, flag] of uses.filter((use) => use[0] === command && use[1])) t.match(stdout, `  ${flag} `)
  }
})
