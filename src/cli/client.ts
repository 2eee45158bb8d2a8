import { Client, type ClientOptions } from '../client/index.js'
import type { ClientFlags } from './options.js'
import { readCertificates } from './tls.js'

export function clientOptionsOf({ token, tlsCa }: ClientFlags): ClientOptions {
  return { token, ca: tlsCa === undefined ? undefined : readCertificates('--tls-ca', tlsCa)[0] }
}

export function clientOf(flags: ClientFlags, options?: ClientOptions): Client {
  return new Client(flags.url, { ...clientOptionsOf(flags), ...options })
}
