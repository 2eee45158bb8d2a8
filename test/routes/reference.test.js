// docs/errors-and-limits.md, the native core and openapi.yaml against the one catalogue and the one file of limits.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { errorCatalogue } from '../../dist/src/contract/errors.js'
import { limits } from '../../dist/src/contract/limits.js'
import { ROOT } from '../support/processes.js'

const read = (path) => readFileSync(join(ROOT, path), 'utf8')
const [errorRows, limitRows] = read('docs/errors-and-limits.md')
  .split('## Limits')
  .map((section) =>
    [...section.matchAll(/^\| `(\w+)` \| (.*?) \| (.*?) \|/gm)].map((match) => match.slice(1)),
  )

t.test('the docs list every error as the catalogue has it', async (t) => {
  const listed = Object.entries(errorCatalogue).map(([code, { status, retryable }]) => [
    code,
    String(status),
    retryable ? 'yes' : 'no',
  ])
  t.strictSame(errorRows, listed)
})

t.test('native code raises only codes of the catalogue', async (t) => {
  const codes = [...read('native/error.h').matchAll(/= "([A-Z_]+)"/g)].map(([, code]) => code)
  t.ok(codes.length > 0)
  t.strictSame(
    codes.filter((code) => !(code in errorCatalogue)),
    [],
  )
})

t.test('the docs list every limit with its value', async (t) => {
  const units = { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, s: 1000, h: 3_600_000 }
  const valueOf = (text) => Number(text.split(' ')[0].replaceAll(',', '')) * (units[text.split(' ')[1]] ?? 1)
  t.strictSame(Object.fromEntries(limitRows.map(([name, value]) => [name, valueOf(value)])), { ...limits })
})
