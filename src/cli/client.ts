import { Client, type ClientOptions } from '../client/index.js'
import type { ClientFlags } from './options.js'
import { readCertificates } from './tls.js'

export function clientOf({ url, token, tlsCa }: ClientFlags, options?: ClientOptions): Client {
  const ca = tlsCa === undefined ? undefined : readCertificates('--tls-ca', tlsCa)[0]
  return new Client(url, { token, ca, ...options })
}
