// The --etcd flags. Their files are read here, so that a mistake stops the start.
import type { Command } from 'commander'
import type { EtcdSettings } from '../base/etcd/etcd.js'
import { limits } from '../contract/limits.js'
import { option, parseOrigins, wholeNumber } from './options.js'
import { readCertificates, readKeyPair } from './tls.js'

export interface EtcdFlags {
  etcd?: URL[]
  etcdPrefix: string
  etcdCa?: string
  etcdCert?: string
  etcdKey?: string
  etcdUser?: string
  etcdPassword?: string
  replicas: number
}

export function withEtcdOptions(command: Command): Command {
  return command
    .addOption(
      option('--etcd <urls>', "etcd's members, with commas; needed for replicas").argParser((text) =>
        parseOrigins(text, 'the URL of a member of etcd, such as http://127.0.0.1:2379'),
      ),
    )
    .addOption(
      option('--replicas <count>', 'copies of each shard, for a table that does not say')
        .argParser(wholeNumber(1, limits.replicas))
        .default(1),
    )
    .addOption(option('--etcd-prefix <prefix>', "before this cluster's keys in etcd").default('/hcomd/'))
    .addOption(option('--etcd-ca <file>', "the PEM certificates of whoever signs etcd's"))
    .addOption(option('--etcd-cert <file>', 'a PEM client certificate for etcd'))
    .addOption(option('--etcd-key <file>', "that certificate's PEM key"))
    .addOption(option('--etcd-user <name>', 'log in to etcd as this user'))
    .addOption(option('--etcd-password <password>', "that user's password. Prefer the variable"))
}

export function etcdOf(command: Command, flags: EtcdFlags, worldSize: number): EtcdSettings | undefined {
  const { etcd: urls, etcdCa, etcdCert, etcdKey, etcdUser: name, etcdPassword: password, replicas } = flags
  if (!urls) {
    if (replicas > 1) command.error('error: --replicas needs --etcd; docs/replicas.md shows how to start one')
    return undefined
  }
  if (replicas > worldSize)
    command.error(`error: --replicas is ${replicas}, but there are only ${worldSize} ranks to hold them`)
  if ((etcdCert === undefined) !== (etcdKey === undefined))
    command.error('error: --etcd-cert and --etcd-key go together')
  if ((name === undefined) !== (password === undefined))
    command.error('error: --etcd-user and --etcd-password go together')
  const plain = urls.find(({ protocol }) => protocol !== 'https:')
  if (plain && (etcdCa ?? etcdCert) !== undefined)
    command.error(
      `error: with --etcd-ca or --etcd-cert, etcd's URLs start with https://, unlike ${plain.origin}`,
    )
  const { cert, key } = etcdCert === undefined ? {} : readKeyPair('--etcd', etcdCert, etcdKey!)
  return {
    urls,
    // So that no cluster's keys lie among another's.
    prefix: flags.etcdPrefix.replace(/\/?$/, '/'),
    tls: { cert, key, ca: etcdCa === undefined ? undefined : readCertificates('--etcd-ca', etcdCa)[0] },
    login: name === undefined ? undefined : { name, password: password! },
  }
}
