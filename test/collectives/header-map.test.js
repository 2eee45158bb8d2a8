import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { parse } from 'yaml'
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

t.test('every field and value in it is in the API', async (t) => {
  const words = new Set(read('openapi.yaml').match(/\w+/g))
  // These are in the output of `hcomd topology` and of /v1/limits, which the document does not spell out.
  for (const word of ['deviceId', 'fusionSegments']) words.add(word)
  const fields = quoted.filter((text) => /^[a-z][\w.]*$/i.test(text) && !text.endsWith('.h'))
  t.ok(fields.length > 30)
  t.strictSame(
    fields.flatMap((field) => field.split('.')).filter((word) => !words.has(word)),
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
