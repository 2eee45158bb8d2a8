// Which path this rank's device has to each peer's host memory, and why it has no better one.
import { existsSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { BaseLogger } from 'pino'
import type { RemoteAccessPath } from '../../../schemas/hccl.js'
import type { Arenas, Route } from '../../base/addon/remote-access.js'

export type Path = Route['path']

/** A route whose canary came back right, both ways. */
export interface ProvenRoute extends Route {
  /** What this rank has registered for the peer. */
  ownArenas: Arenas
}

/** The ends of the heap addresses that an access needs registered, on each side. */
export interface Need {
  ownBytes?: number
  peerBytes?: number
}

export const PATHS: readonly Path[] = ['hcom', 'one-sided']

export function covers(route: ProvenRoute | undefined, { ownBytes = 0, peerBytes = 0 }: Need): boolean {
  const bytesOf = ({ addresses, arenaBytes }: Arenas): number => addresses.length * arenaBytes
  return route !== undefined && ownBytes <= bytesOf(route.ownArenas) && peerBytes <= bytesOf(route.arenas)
}

export class PeerRoutes {
  readonly #proven = new Map<number, ProvenRoute>()
  readonly #ruledOut = new Map<Path, string>()
  readonly #refused = new Map<string, string>()

  constructor(
    private readonly dataDir: string,
    private readonly log: BaseLogger,
  ) {}

  to(peer: number): ProvenRoute | undefined {
    return this.#proven.get(peer)
  }

  pathTo(peer: number): RemoteAccessPath {
    return this.to(peer)?.path ?? 'staged'
  }

  add(route: ProvenRoute): void {
    this.#proven.set(route.peer, route)
    this.log.info(`remote access to rank ${route.peer}: ${route.path}`)
  }

  /** To one peer, or to all. */
  remove(path: Path, peer?: number): void {
    for (const route of this.#proven.values()) {
      if (route.path === path && (peer ?? route.peer) === route.peer) this.#proven.delete(route.peer)
    }
  }

  /** For every peer, while this process lives. */
  ruleOut(path: Path, reason: string): void {
    if (this.#ruledOut.has(path)) return
    this.#ruledOut.set(path, reason)
    this.log.info(`remote access by ${path} is not used: ${reason}`)
  }

  /** For one peer; `undefined` takes it back. */
  refuse(path: Path, peer: number, reason: string | undefined): void {
    if (reason === undefined) return void this.#refused.delete(`${path} ${peer}`)
    this.#refused.set(`${path} ${peer}`, reason)
    this.log.info(`remote access to rank ${peer} by ${path} is not used: ${reason}`)
  }

  objectionTo(path: Path, peer?: number): string | undefined {
    return this.#ruledOut.get(path) ?? this.#refused.get(`${path} ${peer}`)
  }

  /** Leaves a file while `probe` runs, so that a probe that kills the process is not repeated by the next. */
  async guard<T>(path: Path, probe: () => Promise<T>): Promise<T> {
    writeFileSync(this.#markerOf(path), '')
    try {
      return await probe()
    } finally {
      rmSync(this.#markerOf(path), { force: true })
    }
  }

  /** Once, at the start. The process after this one will try again. */
  ruleOutWhatCrashed(): void {
    for (const path of PATHS.filter((each) => existsSync(this.#markerOf(each)))) {
      this.ruleOut(path, 'the last process of this rank died while probing it')
      rmSync(this.#markerOf(path))
    }
  }

  #markerOf(path: Path): string {
    return join(this.dataDir, `probing-${path}`)
  }
}
