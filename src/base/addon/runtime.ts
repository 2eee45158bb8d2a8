import { StartError } from '../../contract/errors.js'
import { addon, type Handle, ucxModulePath } from './load.js'

export type LinkKind = 'shm' | 'ucx'

export interface LinkEndpoint {
  version: string
  address: string
  /** What a network link was told to use. */
  transport: string
}

export interface RuntimeOptions {
  rank: number
  worldSize: number
  /** The numeric address by which other servers reach this rank. */
  hostAddress: string
  limitBytes: number
  maxMessageBytes: number
}

export interface LinkListener {
  onMessage(peer: number, epoch: number, message: Buffer): void
  onBroken(peer: number, epoch: number, reason: string): void
}

export type RuntimeHandle = Handle<'runtime'>

interface Functions {
  createRuntime(options: RuntimeOptions & LinkListener): RuntimeHandle
  openLink(runtime: RuntimeHandle, kind: LinkKind, modulePath?: string): LinkEndpoint
  connect(runtime: RuntimeHandle, peer: number, kind: LinkKind, epoch: number, address: string): void
  disconnect(runtime: RuntimeHandle, peer: number): void
  renewGrant(runtime: RuntimeHandle, peer: number, ms: number): void
  arrivals(runtime: RuntimeHandle, peer: number): number
  unsentBytes(runtime: RuntimeHandle, peer: number): number
  peerDied(runtime: RuntimeHandle, peer: number): boolean
  startBusySignal(runtime: RuntimeHandle, message: Uint8Array, intervalMs: number, patienceMs: number): void
  noteTurn(runtime: RuntimeHandle): void
  longestSilenceMs(runtime: RuntimeHandle): number
  send(runtime: RuntimeHandle, peer: number, head: Uint8Array, body?: Uint8Array): void
  usedBytes(runtime: RuntimeHandle): number
  freeBytes(): number
  allowOverdraft(runtime: RuntimeHandle, allowed: boolean): void
}

const INSTALL_UCX =
  'Install UCX and rebuild (Debian, Ubuntu: apt-get install libucx-dev pkg-config, then npm run build, ' +
  'or npm rebuild hcomd for an installed package). Ranks on one machine can share a --server-id instead.'

/** Meeting the peer again will not help until somebody changes a setting. */
export class Unconnectable extends Error {}

/** This rank's registered memory and its links to the others. */
export class Runtime {
  readonly handle: RuntimeHandle
  readonly limitBytes: number
  listener: LinkListener | undefined
  readonly #native = addon<Functions>()
  readonly #endpoints = new Map<LinkKind, LinkEndpoint>()

  /** Before CANN is loaded, as it adds to the environment: see native/links/ucx/environment.h. */
  constructor(options: RuntimeOptions) {
    this.limitBytes = options.limitBytes
    this.handle = this.#native.createRuntime({
      ...options,
      onMessage: (peer, epoch, message) => this.listener?.onMessage(peer, epoch, message),
      onBroken: (peer, epoch, reason) => this.listener?.onBroken(peer, epoch, reason),
    })
  }

  get usedBytes(): number {
    return this.#native.usedBytes(this.handle)
  }

  /** What the machine, and the container if there is one, can still give this process. */
  get freeBytes(): number {
    return this.#native.freeBytes()
  }

  /** While it is allowed, memory may be taken past the limit. */
  allowOverdraft(allowed: boolean): void {
    this.#native.allowOverdraft(this.handle, allowed)
  }

  /** Opens the link on first use. */
  endpoint(kind: LinkKind): LinkEndpoint {
    let endpoint = this.#endpoints.get(kind)
    if (!endpoint) {
      endpoint = kind === 'shm' ? this.#native.openLink(this.handle, kind) : this.#openUcx()
      this.#endpoints.set(kind, endpoint)
    }
    return endpoint
  }

  /** Undefined until the ucx link has been opened. */
  get transport(): string | undefined {
    return this.#endpoints.get('ucx')?.transport
  }

  #openUcx(): LinkEndpoint {
    const path = ucxModulePath()
    const need = 'ranks on different servers need the ucx link'
    if (!path) throw new StartError(`${need}, which was not built. ${INSTALL_UCX}`)
    try {
      return this.#native.openLink(this.handle, 'ucx', path)
    } catch (error) {
      throw new StartError(`${need}, which did not start: ${(error as Error).message}. ${INSTALL_UCX}`)
    }
  }

  connect(peer: number, kind: LinkKind, epoch: number, address: string): void {
    try {
      this.#native.connect(this.handle, peer, kind, epoch, address)
    } catch (cause) {
      if (kind !== 'shm') throw cause
      const remedy =
        'If it runs in another container or PID namespace, as another user or with capabilities, give each its own --server-id'
      throw new Unconnectable(
        `it has this rank's server id, but its memory cannot be opened (${(cause as Error).message}). ${remedy}`,
        { cause },
      )
    }
  }

  disconnect(peer: number): void {
    this.#native.disconnect(this.handle, peer)
  }

  /** Lets lookups read the peer's memory directly for `ms` more, where the link maps it. */
  renewGrant(peer: number, ms: number): void {
    this.#native.renewGrant(this.handle, peer, ms)
  }

  /** On the ucx link, a count that rises while anything arrives from the peer. */
  arrivals(peer: number): number {
    return this.#native.arrivals(this.handle, peer)
  }

  /** What `send` has taken and the link still holds. */
  unsentBytes(peer: number): number {
    return this.#native.unsentBytes(this.handle, peer)
  }

  /** On the shm link, whether the kernel says that the peer's process ended while it was connected. */
  peerDied(peer: number): boolean {
    return this.#native.peerDied(this.handle, peer)
  }

  /** While `noteTurn` is overdue, for up to `patienceMs`, a thread sends `message` to every peer. */
  startBusySignal(message: Uint8Array, intervalMs: number, patienceMs: number): void {
    this.#native.startBusySignal(this.handle, message, intervalMs, patienceMs)
  }

  noteTurn(): void {
    this.#native.noteTurn(this.handle)
  }

  /** The longest gap in the busy signal since the last `noteTurn`. */
  get longestSilenceMs(): number {
    return this.#native.longestSilenceMs(this.handle)
  }

  /** `head` is copied. `body` is read later, and must not change. */
  send(peer: number, head: Uint8Array, body?: Uint8Array): void {
    this.#native.send(this.handle, peer, head, body)
  }
}
