// Reads and checks the --tls-* files, so that a mistake stops the start and not the first connection.
import { createPrivateKey, X509Certificate } from 'node:crypto'
import { readFileSync } from 'node:fs'
import type { Command } from 'commander'
import type { RankSettings } from '../app.js'
import { StartError } from '../contract/errors.js'
import type { RankFlags } from './settings.js'

function readPem<T>(flag: string, file: string, what: string, parse: (pem: string) => T): [string, T] {
  try {
    const pem = readFileSync(file, 'utf8')
    return [pem, parse(pem)]
  } catch (error) {
    throw new StartError(`${flag} ${JSON.stringify(file)} is not ${what} (${(error as Error).message})`)
  }
}

export function readCertificates(flag: string, file: string): [pem: string, first: X509Certificate] {
  return readPem(flag, file, 'a readable PEM certificate', (pem) => new X509Certificate(pem))
}

/** Of the flags `${flag}-cert` and `${flag}-key`. */
export function readKeyPair(
  flag: string,
  certFile: string,
  keyFile: string,
): { cert: string; key: string; certificate: X509Certificate } {
  const [cert, certificate] = readCertificates(`${flag}-cert`, certFile)
  const [key, privateKey] = readPem(
    `${flag}-key`,
    keyFile,
    'a readable PEM key without a passphrase',
    (pem) => createPrivateKey({ key: pem, passphrase: '' }),
  )
  if (!certificate.checkPrivateKey(privateKey)) {
    throw new StartError(`${flag}-key is not the key of the first certificate in ${flag}-cert`)
  }
  if (Date.parse(certificate.validTo) < Date.now()) {
    throw new StartError(`${flag}-cert expired on ${certificate.validTo}; renew it`)
  }
  return { cert, key, certificate }
}

export function tlsOf(command: Command, flags: RankFlags, urls: URL[]): RankSettings['tls'] {
  const { tlsCert, tlsKey, tlsCa } = flags
  if (tlsCert === undefined || tlsKey === undefined) {
    if (tlsCert ?? tlsKey) command.error('error: --tls-cert and --tls-key go together')
    const secure = urls.find(({ protocol }) => protocol === 'https:')
    if (secure) command.error(`error: ${secure.origin} needs --tls-cert and --tls-key`)
    if (command.getOptionValueSource('tlsCa') === 'cli')
      command.error('error: --tls-ca needs --tls-cert and --tls-key')
    return undefined
  }
  const plain = urls.find(({ protocol }) => protocol !== 'https:')
  if (plain)
    command.error(`error: with --tls-cert every rank's URL starts with https://, unlike ${plain.origin}`)

  const { cert, key, certificate } = readKeyPair('--tls', tlsCert, tlsKey)
  if (tlsCa !== undefined) return { cert, key, ca: readCertificates('--tls-ca', tlsCa)[0] }
  // Ranks that share a self-signed certificate trust it.
  return { cert, key, ca: certificate.verify(certificate.publicKey) ? cert : undefined }
}
