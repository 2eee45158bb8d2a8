// The manifests, by a dry run of a real Kubernetes API server. KUBERNETES_BIN has kube-apiserver and kubectl.
import { spawn, spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { certify } from '../support/certificates.js'
import { startEtcd } from '../support/etcd.js'
import { ROOT, freePorts, tempDir, until } from '../support/processes.js'

const program = (name) => join(process.env.KUBERNETES_BIN, name)

t.test('a real API server takes the manifests', { timeout: 180_000 }, async (t) => {
  const [etcd, port, folder] = [await startEtcd(t), await freePorts(), tempDir()]
  const { cert, key } = certify('api')
  writeFileSync(join(folder, 'tokens'), 'secret,tester,1,system:masters\n')
  const flags = {
    ...{
      'etcd-servers': etcd.members[0].url,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'secure-port': port,
    },
    ...{
      'tls-cert-file': cert,
      'tls-private-key-file': key,
      'token-auth-file': join(folder, 'tokens'),
      'cert-dir': folder,
    },
    ...{
      'service-account-issuer': 'https://127.0.0.1',
      'service-account-key-file': cert,
      'service-account-signing-key-file': key,
    },
    ...{ 'endpoint-reconciler-type': 'none', 'service-cluster-ip-range': '10.0.0.0/24' },
  }
  const server = spawn(
    program('kube-apiserver'),
    Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
    { stdio: 'ignore' },
  )
  t.teardown(() => server.kill('SIGKILL'))
  const reach = [
    '--server',
    `https://127.0.0.1:${port}`,
    '--certificate-authority',
    cert,
    '--token',
    'secret',
  ]
  const kubectl = (args, input) =>
    spawnSync(program('kubectl'), [...reach, ...args], { input, encoding: 'utf8', env: { HOME: folder } })
  await until(
    'the API server',
    () =>
      kubectl(['get', 'namespace', 'default']).status === 0 ||
      new Promise((resolve) => setTimeout(resolve, 1000)),
    150_000,
  )

  const apply = (yaml) => kubectl(['apply', '--dry-run=server', '--validate=strict', '-f', '-'], yaml)
  for (const variant of ['base', 'ascend']) {
    const { stdout: yaml } = kubectl(['kustomize', join(ROOT, 'deploy/kubernetes', variant)])
    const { status, stdout, stderr } = apply(yaml)
    t.strictSame([status, stderr, stdout.match(/created \(server dry run\)/g)?.length], [0, '', 9], variant)
    t.equal(yaml.includes('huawei.com/Ascend910'), variant === 'ascend')
    t.match(
      apply(yaml.replace('readinessProbe', 'readinessProb')).stderr,
      /unknown field/,
      'it would notice a misspelt field',
    )
  }
})
