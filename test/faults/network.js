// Hosts in network namespaces of their own, joined by veth pairs to a bridge that the test sits on.
import { execFileSync, spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { whyNoUcx } from '../cluster/needs-ucx.js'

const INSIDE = 'HCOMD_TEST_INSIDE_NAMESPACE'
// The test becomes process 1 of its namespaces, so the kernel removes them and all within when it ends.
const UNSHARE = [
  '--user',
  '--map-root-user',
  '--net',
  '--mount',
  '--pid',
  '--fork',
  '--kill-child',
  '--mount-proc',
]
const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin` }

/** Why this machine cannot run a test with namespaces, or undefined. */
function whyNoNamespaces() {
  const probe = 'ip link add name one type veth peer name two && nft list ruleset'
  const { status, stderr, error } = spawnSync('unshare', [...UNSHARE, 'sh', '-c', probe], { env })
  if (status === 0) return undefined
  return `it needs user namespaces, iproute2 and nftables (${error?.message ?? String(stderr).trim()})`
}

/** Runs this script again in new namespaces, and returns only there. */
export async function enterNamespaces() {
  if (process.env[INSIDE]) return
  const obstacle = whyNoUcx ?? whyNoNamespaces()
  if (obstacle) {
    console.error(`This cannot run here: ${obstacle}`)
    process.exit(1)
  }
  const script = [process.execPath, ...process.execArgv, ...process.argv.slice(1)]
  const inside = spawn('unshare', [...UNSHARE, ...script], {
    stdio: 'inherit',
    env: { ...env, [INSIDE]: '1' },
  })
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => inside.kill('SIGKILL'))
  const [code] = await once(inside, 'exit')
  process.exit(code ?? 1)
}

function ip(command) {
  execFileSync('ip', command.split(' '))
}

/** Where the test itself is. */
export const HUB_ADDRESS = '192.0.2.254'
let hostCount = 0

function addBridge() {
  if (process.pid !== 1) throw new Error('call enterNamespaces first')
  execFileSync('mount', ['-t', 'tmpfs', 'tmpfs', '/run'])
  ip('link set lo up')
  ip('link add hub type bridge')
  ip(`address add ${HUB_ADDRESS}/24 dev hub`)
  ip('link set hub up')
}

export class Host {
  constructor() {
    if (hostCount++ === 0) addBridge()
    this.name = `host${hostCount}`
    this.address = `192.0.2.${hostCount}`
    /** Put before a command, it runs the command on this host. */
    this.launcher = ['ip', 'netns', 'exec', this.name]
    ip(`netns add ${this.name}`)
    ip(`link add ${this.name} type veth peer name eth0 netns ${this.name}`)
    ip(`link set ${this.name} master hub up`)
    ip(`-n ${this.name} address add ${this.address}/24 dev eth0`)
    ip(`-n ${this.name} link set eth0 up`)
    ip(`-n ${this.name} link set lo up`)
  }

  /** Silently drops packets to and from `others`, except those of the ports in `spared`, and the test's own to `clientPort`. */
  cutFrom(others, spared = [], clientPort) {
    const addresses = `{ ${others.map(({ address }) => address).join(', ')} }`
    const rules = spared.map((port) => `tcp sport ${port} accept; tcp dport ${port} accept;`)
    if (clientPort)
      rules.push(
        `ip saddr ${HUB_ADDRESS} tcp dport ${clientPort} accept; ip daddr ${HUB_ADDRESS} tcp sport ${clientPort} accept;`,
      )
    const accept = rules.join(' ')
    this.#nft(`table ip cut {
      chain in { type filter hook input priority 0; ${accept} ip saddr ${addresses} drop; }
      chain out { type filter hook output priority 0; ${accept} ip daddr ${addresses} drop; }
    }`)
  }

  mend() {
    this.#nft('flush ruleset')
  }

  #nft(rules) {
    execFileSync('ip', ['netns', 'exec', this.name, 'nft', rules])
  }
}
