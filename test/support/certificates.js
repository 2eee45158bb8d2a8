import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { tempDir } from './processes.js'

const folder = tempDir()

/** Self-signed, unless `by` is given. */
export function certify(name, { address = '127.0.0.1', by, subject = `/CN=${name}` } = {}) {
  const [cert, key] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)]
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1'.split(' ')
  const names = ['-subj', subject, '-addext', `subjectAltName=IP:${address}`]
  const signer = by ? ['-CA', by.cert, '-CAkey', by.key] : []
  spawnSync('openssl', [...request, ...names, ...signer, '-out', cert, '-keyout', key])
  return { cert, key, pem: readFileSync(cert, 'utf8'), flags: ['--tls-cert', cert, '--tls-key', key] }
}
