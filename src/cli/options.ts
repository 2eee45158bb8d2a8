import { type Command, InvalidArgumentError, Option } from 'commander'

export const DEFAULT_PORT = 7700

export interface ClientFlags {
  url: string
  token?: string
  tlsCa?: string
}

/** An option with its variable: --data-dir is also HCOMD_DATA_DIR. */
export function option(flags: string, description: string): Option {
  const made = new Option(flags, description)
  const variable = `HCOMD_${made.name().toUpperCase().replaceAll('-', '_')}`
  // For a Service named hcomd, Kubernetes sets HCOMD_PORT=tcp://10.0.0.1:7700.
  if (/^(tcp|udp|sctp):\/\//.test(process.env[variable] ?? '') && variable.endsWith('_PORT')) return made
  // Commander takes any value for "on", so HCOMD_REPLACE=0 would replace a table.
  const isSwitch = !made.required && !made.optional
  return isSwitch && /^(|0|false|no|off)$/i.test(process.env[variable] ?? 'unset') ? made : made.env(variable)
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text)
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`)
  }
}

export function withClientOptions(command: Command): Command {
  return command
    .addOption(option('--url <url>', 'any rank of the cluster').default(`http://127.0.0.1:${DEFAULT_PORT}`))
    .addOption(option('--token <token>', "the cluster's token. Prefer the variable"))
    .addOption(option('--tls-ca <file>', "the PEM certificates of whoever signs the ranks' certificates"))
}

/** URLs without a path, between commas. `what` says what each should be. */
export function parseOrigins(text: string, what: string): URL[] {
  return text.split(',').map((item) => {
    const url = URL.parse(item.trim())
    if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url
    throw new InvalidArgumentError(`${JSON.stringify(item)} is not ${what}.`)
  })
}
