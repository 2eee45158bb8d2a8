import { Client, type ClientOptions } from '../client/index.js'
import { Transport } from '../client/transport.js'
import type { ClientFlags } from './options.js'
import { readCertificates } from './tls.js'
import { optimizeWasmLate } from './tune-v8.js'

export function clientOptionsOf({ token, tlsCa }: ClientFlags): ClientOptions {
  optimizeWasmLate()
  return { token, ca: tlsCa === undefined ? undefined : readCertificates('--tls-ca', tlsCa)[0] }
}

export function clientOf(flags: ClientFlags, options?: ClientOptions): Client {
  return new Client(flags.url, { ...clientOptionsOf(flags), ...options })
}

/** For the routes that the client has no call for. */
export function transportOf(flags: ClientFlags): Transport {
  return new Transport(flags.url.split(','), clientOptionsOf(flags))
}
