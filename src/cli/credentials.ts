import type { Command } from 'commander'
import type { Credentials } from '../app.js'
import { etcdOf } from './etcd-settings.js'
import type { RankFlags } from './settings.js'
import { tlsOf } from './tls.js'
import { readTokens } from './token-file.js'

/** Reads every file, and throws StartError unless all can be used. */
export function credentialsOf(command: Command, flags: RankFlags, urls: URL[]): Credentials {
  return {
    tokens: readTokens(flags),
    tls: tlsOf(command, flags, urls),
    etcd: etcdOf(command, flags, urls.length),
  }
}
