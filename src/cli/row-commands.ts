// The everyday commands that read rows.
import { Command } from 'commander'
import { HcomdError, quote } from '../contract/errors.js'
import { clientOf } from './client.js'
import { columns } from './columns.js'
import { formatFloat32 } from './formats/decimal.js'
import { option, wholeNumber } from './options.js'
import { type PrintFlags, print, withPrintOptions } from './printing.js'

type Float = number | string

/** Through JSON, where a key of either type may be a string. */
function post<Reply>(flags: PrintFlags, table: string, action: string, body: object): Promise<Reply> {
  return clientOf(flags).request('POST', `/v1/tables/${encodeURIComponent(table)}/${action}`, body)
}

/** In quotes where it would not show, or would pass for something else. */
function keyText(key: string | number): string {
  return typeof key === 'number' || /^[^\s\p{C}"]([^\p{C}]*[^\s\p{C}])?$/u.test(key)
    ? String(key)
    : JSON.stringify(key)
}

function floatText(value: Float): string {
  return formatFloat32(Math.fround(Number(value)))
}

export function lookupCommand(): Command {
  const command = new Command('lookup')
    .description('print the rows of keys; exits 1 if any is absent')
    .argument('<table>')
    .argument('<keys...>', 'put -- before one that starts with a dash')
    .action(async (table: string, keys: string[], flags: PrintFlags) => {
      const reply = await post<{ vectors: Float[][]; found: boolean[] }>(flags, table, 'lookup', {
        keys,
        missing: 'zeros',
      })
      const vectors = reply.vectors.map((vector, at) => (reply.found[at] ? vector : null))
      const lineOf = (key: string, at: number) => [
        keyText(key),
        vectors[at]?.map(floatText).join(' ') ?? '(absent)',
      ]
      print(flags, { keys, vectors, found: reply.found }, () => columns(keys.map(lineOf)))
      const absent = keys.filter((_, at) => !reply.found[at])
      if (absent.length > 0)
        throw new HcomdError(
          'KEY_NOT_FOUND',
          `${table} has no row for ${absent.map((key) => quote(key)).join(', ')}`,
        )
    })
  return withPrintOptions(command, 'hcomd lookup words king queen')
}

export function nearestCommand(): Command {
  const command = new Command('nearest')
    .description("print the keys whose rows are most like a key's, best first")
    .argument('<table>')
    .argument('<key>')
    .addOption(
      option('-k, --k <count>', 'how many').argParser(wholeNumber(1, Number.MAX_SAFE_INTEGER)).default(10),
    )
    .addOption(
      option('--metric <metric>', 'l2 scores are squared distances')
        .choices(['cosine', 'dot', 'l2'])
        .default('cosine'),
    )
    .action(async (table: string, key: string, flags: PrintFlags & { k: number; metric: string }) => {
      const { k, metric } = flags
      const reply = await post<{ keys: string[][]; scores: Float[][] }>(flags, table, 'nearest', {
        keys: [key],
        k,
        metric,
      })
      const lines = reply.keys[0]!.map((found, at) => [keyText(found), floatText(reply.scores[0]![at]!)])
      print(flags, reply, () => columns([['KEY', metric.toUpperCase()], ...lines]))
    })
  return withPrintOptions(command, 'hcomd nearest words king -k 5')
}
