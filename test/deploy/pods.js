// The manifests' own commands and environment, with a network namespace for each pod and /etc/hosts for their DNS.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { request } from 'undici'
import { parseAllDocuments } from 'yaml'
import { Client } from '../../dist/src/client/index.js'
import { Host, enterNamespaces } from '../faults/network.js'
import { isWhole, range } from '../replicas/support.js'
import { MAIN, ROOT, cleanEnv, tempDir, until } from '../support/processes.js'

await enterNamespaces()
t.setTimeout(240_000)
const folder = tempDir()
const secret = {
  'peer-secret': 'between-ranks',
  'tokens.json': JSON.stringify([{ name: 'ops', token: 'token', access: 'admin' }]),
}
mkdirSync(join(folder, 'bin'))
symlinkSync(MAIN, join(folder, 'bin/hcomd'))
const hosts = join(folder, 'hosts')
writeFileSync(hosts, '')
writeFileSync(join(folder, 'nsswitch.conf'), 'hosts: files\n')
for (const name of ['hosts', 'nsswitch.conf'])
  execFileSync('mount', ['--bind', join(folder, name), `/etc/${name}`])
const pods = new Map()

function publishNames() {
  writeFileSync(
    hosts,
    [
      '127.0.0.1 localhost',
      ...[...pods].map(([name, { host, service }]) => `${host.address} ${name}.${service}`),
      '',
    ].join('\n'),
  )
}

/** At a new address each time. Its volumes are folders, which stay. */
function startPod(file, number) {
  const { metadata, spec } = parseAllDocuments(
    readFileSync(join(ROOT, 'deploy/kubernetes/base', file), 'utf8'),
  )[0].toJS()
  const [name, host] = [`${metadata.name}-${number}`, new Host()]
  const {
    containers: [container],
    volumes = [],
  } = spec.template.spec
  const mounted = (text) =>
    container.volumeMounts
      .reduce(
        (path, { name: volume, mountPath }) =>
          path.replace(new RegExp(`(?<=^|=)${mountPath}(?=/|$)`), `@/${name}/${volume}`),
        text,
      )
      .replace('@', folder)
  for (const { name: volume } of container.volumeMounts) {
    mkdirSync(join(folder, name, volume), { recursive: true })
    for (const { key, path } of volumes.find((each) => each.name === volume)?.secret?.items ?? [])
      writeFileSync(join(folder, name, volume, path), secret[key])
  }
  const fields = { 'metadata.name': name, 'status.podIP': host.address }
  const valueOf = ({ value, valueFrom: from }) =>
    value ? mounted(value) : (fields[from.fieldRef?.fieldPath] ?? secret[from.secretKeyRef.key])
  // What Kubernetes sets for the Service named hcomd.
  const links = {
    HCOMD_PORT: 'tcp://10.0.0.1:7700',
    HCOMD_SERVICE_HOST: '10.0.0.1',
    HCOMD_SERVICE_PORT: '7700',
  }
  const env = { ...links, ...Object.fromEntries(container.env.map((each) => [each.name, valueOf(each)])) }
  const command = container.command.map((word) =>
    mounted(word.replace(/\$\((\w+)\)/g, (_, variable) => env[variable])),
  )
  const child = spawn(host.launcher[0], [...host.launcher.slice(1), ...command], {
    env: cleanEnv({ ...env, PATH: `${folder}/bin:${process.env.PATH}` }),
    stdio: 'ignore',
  })
  const probe = async ({ httpGet: { path, port } }) => {
    const { containerPort } = container.ports.find((each) => each.name === port)
    const reply = await request(`http://${host.address}:${containerPort}${path}`, { reset: true }).catch(
      () => undefined,
    )
    await reply?.body.dump()
    return reply?.statusCode === 200
  }
  const pod = {
    host,
    service: spec.serviceName,
    child,
    isAlive: () => probe(container.livenessProbe),
    isReady: () => probe(container.readinessProbe),
  }
  pods.set(name, pod)
  return pod
}

t.test('three ranks and their etcd, as the manifests start them', async (t) => {
  t.teardown(() => pods.forEach(({ child }) => child.kill('SIGKILL')))
  const ranks = range(3, (number) => startPod('ranks.yaml', number))
  for (const rank of ranks) await until('a rank to be alive', rank.isAlive)
  await sleep(500)
  t.notOk(await ranks[0].isReady(), 'alive but not ready, while no name resolves')
  range(3, (number) => startPod('etcd.yaml', number))
  publishNames()
  for (const pod of pods.values()) await until('a pod to be ready', pod.isReady, 90_000)

  const client = new Client(`http://${ranks[1].host.address}:7700`, { token: 'token', retries: 0 })
  t.teardown(() => client.close())
  const table = client.table('items')
  t.match(await table.create({ dim: 1, keyType: 'uint64' }), { replicas: 2 })
  await table.write(range(30), Float32Array.from(range(30)))
  await client.region('shared').create({ bytes: 4096, attachable: true })
  t.match((await client.request('POST', '/v1/regions/shared/attach')).socket, join(folder, 'hcomd-1/sockets'))

  for (const number of [0, 2]) {
    ranks[number].child.kill('SIGTERM')
    t.strictSame(await once(ranks[number].child, 'exit'), [0, null])
    const moved = startPod('ranks.yaml', number)
    await until('the new pod to be alive', moved.isAlive)
    publishNames()
    await until('it to be ready at its new address', moved.isReady, 60_000)
    t.strictSame([...(await table.lookup(range(30))).vectors], range(30))
  }
  t.ok(await until('every copy', async () => isWhole(await table.describe())))
})
