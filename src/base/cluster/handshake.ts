// How two ranks meet: they prove the peer secret, compare what must be equal, and agree on an epoch.
import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto'
import { on } from 'node:events'
import type { WebSocket } from 'ws'
import type { LinkEndpoint, LinkKind, Runtime } from '../addon/runtime.js'
import { quote } from '../../contract/errors.js'

/** Rises with any change to what ranks send each other. */
export const PROTOCOL = 5

export interface Identity {
  rank: number
  /** Tells this process from the others that have been, or will be, this rank. */
  incarnation: string
  worldSize: number
  serverId: string
  engine: string
  /** The physical id of its NPU. */
  deviceId?: number
  silenceMs: number
  usesEtcd: boolean
  lastEpoch: number
}

/** What a handshake settles. */
export interface Terms {
  peer: Identity
  epoch: number
  link: LinkKind
  address: string
}

export interface HandshakeOptions {
  self: Identity
  /** Set on the end that dialled. */
  dialledRank?: number
  secret: string
  runtime: Runtime
}

/** Dialling again will not help until somebody changes a setting. */
export class Refusal extends Error {
  peerRank?: number
}

interface Handshake {
  terms: Terms
  /** The session's first messages, if they were read together with the handshake's last. */
  early: Buffer[]
}

function refuseUnless(condition: boolean, reason: string): void {
  if (!condition) throw new Refusal(reason)
}

function requireEqual(what: string, mine: unknown, theirs: unknown, remedy: string): void {
  refuseUnless(mine === theirs, `the ranks differ in ${what}, ${quote(mine)} and ${quote(theirs)}; ${remedy}`)
}

function checkIdentity(peer: Identity, { self, dialledRank }: HandshakeOptions): void {
  requireEqual('world size', self.worldSize, peer.worldSize, 'give every rank the same --peers')
  requireEqual('engine', self.engine, peer.engine, 'give every rank the same --engine')
  requireEqual('silence limit', self.silenceMs, peer.silenceMs, 'give every rank the same --silence-ms')
  requireEqual('use of etcd', self.usesEtcd, peer.usesEtcd, 'give every rank the same --etcd')
  const expected =
    dialledRank === undefined
      ? peer.rank > self.rank && peer.rank < self.worldSize
      : peer.rank === dialledRank
  refuseUnless(
    expected && Number.isInteger(peer.rank),
    `rank ${quote(peer.rank)} and rank ${self.rank} did not expect each other; check --rank and the order of --peers`,
  )
}

export async function shakeHands(socket: WebSocket, options: HandshakeOptions): Promise<Handshake> {
  const { self, secret, runtime } = options
  const dialled = options.dialledRank !== undefined
  const incoming = on(socket, 'message', { signal: AbortSignal.timeout(self.silenceMs), close: ['close'] })

  // The end that was dialled checks before it answers, so a stranger learns nothing from it.
  async function swap<T>(mine: T, check: (theirs: T) => void): Promise<T> {
    const send = () => socket.send(JSON.stringify(mine))
    if (dialled) send()
    const next = await incoming.next()
    if (next.done) throw new Error('the connection closed during the handshake')
    const theirs = JSON.parse(String((next.value as Buffer[])[0])) as T & { refused?: string }
    if (theirs.refused) throw new Refusal(`it refused: ${String(theirs.refused).slice(0, 500)}`)
    check(theirs)
    if (!dialled) send()
    return theirs
  }

  let peer: Identity | undefined
  try {
    const nonce = randomBytes(16).toString('hex')
    const opening = await swap({ protocol: PROTOCOL, nonce }, ({ protocol }) =>
      requireEqual('protocol version', PROTOCOL, protocol, 'run the same release of hcomd on every rank'),
    )
    const prove = (byDialler: boolean, ...nonces: string[]) =>
      createHmac('sha256', secret)
        .update(JSON.stringify([byDialler, nonces]))
        .digest()
    const expected = prove(!dialled, opening.nonce, nonce)
    await swap({ proof: prove(dialled, nonce, opening.nonce).toString('hex') }, ({ proof }) => {
      const given = Buffer.from(String(proof), 'hex')
      refuseUnless(
        given.length === expected.length && timingSafeEqual(given, expected),
        'wrong peer secret; give every rank the same --peer-secret',
      )
    })

    peer = await swap(self, (theirs) => checkIdentity((peer = theirs), options))
    const link = peer.serverId === self.serverId ? 'shm' : 'ucx'
    const endpoint = runtime.endpoint(link)
    const { address } = await swap<LinkEndpoint>(endpoint, ({ version }) =>
      requireEqual(`${link} version`, endpoint.version, version, 'install the same version on every server'),
    )
    // Ending the iterator stops its listening, and leaves what it has queued.
    await incoming.return?.()
    const early: Buffer[] = []
    for await (const [message] of incoming) early.push(message as Buffer)
    return { terms: { peer, epoch: Math.max(self.lastEpoch, peer.lastEpoch) + 1, link, address }, early }
  } catch (error) {
    if (error instanceof Refusal) {
      error.peerRank = peer?.rank
      socket.send(JSON.stringify({ refused: error.message }))
    }
    socket.close()
    throw error
  } finally {
    await incoming.return?.()
  }
}
