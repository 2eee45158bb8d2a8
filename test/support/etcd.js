// A real etcd of one or more members, on ports and in folders of its own.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { Etcd } from '../../dist/src/base/etcd/etcd.js'
import { cleanEnv, freePorts, tempDir, until } from './processes.js'

/** `args` add to each member's flags, and `tls` is what a client needs if they make it serve https. */
export async function startEtcd(t, { size = 1, address = '127.0.0.1', args = [], tls } = {}) {
  const [port, folder] = [await freePorts(), tempDir()]
  const peerUrls = Array.from({ length: size }, (_, at) => `http://${address}:${port + 10 + at}`)
  const members = peerUrls.map((peerUrl, at) => {
    const url = `http${tls ? 's' : ''}://${address}:${port + at}`
    const dataDir = join(folder, `m${at}`)
    const flags = {
      name: `m${at}`,
      'data-dir': dataDir,
      'listen-client-urls': url,
      'advertise-client-urls': url,
      'listen-peer-urls': peerUrl,
      'initial-advertise-peer-urls': peerUrl,
      'initial-cluster': peerUrls.map((each, member) => `m${member}=${each}`).join(),
      // One member need not wait for an election that it cannot lose.
      ...(size === 1 && { 'heartbeat-interval': 10, 'election-timeout': 100 }),
    }
    const member = {
      url,
      dataDir,
      spawn() {
        const given = Object.entries(flags).map(([name, value]) => `--${name}=${value}`)
        member.process = spawn('etcd', [...given, ...args], { stdio: 'ignore', env: cleanEnv() })
        member.ended = once(member.process, 'exit')
      },
      kill: () => (member.process.kill('SIGKILL'), member.ended),
      wipe: () => rmSync(dataDir, { recursive: true }),
      async isLeader() {
        const reply = await fetch(`${url}/v3/maintenance/status`, { method: 'POST', body: '{}' })
        const { header, leader } = await reply.json()
        return header?.member_id === leader
      },
    }
    return member
  })
  const urls = members.map(({ url }) => url)
  const client = (settings) =>
    new Etcd({ urls: urls.map((url) => new URL(url)), prefix: '/hcomd/', tls: tls ?? {}, ...settings })
  const etcd = {
    members,
    flags: ['--etcd', urls.join()],
    client,
    ready: () =>
      until('etcd', () =>
        client()
          .get('any')
          .then(
            () => true,
            () => false,
          ),
      ),
    start: () => (members.forEach((member) => member.spawn()), etcd.ready()),
    kill: () => Promise.all(members.map((member) => member.kill())),
  }
  t.teardown(etcd.kill)
  process.on('exit', () => members.forEach((member) => member.process.kill('SIGKILL')))
  await etcd.start()
  return etcd
}
