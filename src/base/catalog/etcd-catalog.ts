// The catalog's key in etcd: one value, replaced whole by a swap, so that any change to it is one step.
import { join } from 'node:path'
import { promisify } from 'node:util'
import { gunzip, gzip } from 'node:zlib'
import { HcomdError, StartError, quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { type Etcd, foreignValue } from '../etcd/etcd.js'
import { Note } from '../storage/note.js'
import type { CatalogCopy } from './copy.js'
import type { Snapshot } from './snapshot.js'

const KEY = 'catalog'

export class EtcdCatalog {
  /** What was last read. */
  #known: { revision: number; version: number } | undefined
  /** How far this folder has seen etcd come, to notice one that was restored from a snapshot. */
  readonly #note: Note<{ seed: string | undefined; revision: number }>
  #noted = 0

  constructor(
    private readonly etcd: Etcd,
    private readonly copy: CatalogCopy,
  ) {
    this.#note = new Note(join(copy.path, 'etcd'))
  }

  /** At start. Takes what etcd has, and says whether it has any. */
  async find(): Promise<boolean> {
    const { etcd, copy } = this
    const own = copy.snapshot
    const found = await this.#read()
    if (!found) return false
    const where = `${quote(etcd.settings.prefix)} in etcd`
    if (own.clusterId !== null && own.clusterId !== found.clusterId)
      throw new StartError(
        `${copy.path} belongs to cluster ${own.clusterId}, but ${where} is of cluster ${found.clusterId}. Give each cluster its own --etcd-prefix.`,
      )
    const seen = this.#note.read()
    if (found.version < own.version || (seen?.seed === found.seed && etcd.revision < seen!.revision))
      throw new StartError(
        `etcd has gone back in time: this rank has seen changes that it no longer has. Stop every rank, empty ${where}, and start them again.`,
      )
    await copy.take(found)
    return true
  }

  /** Afterwards this rank has every change that was made before the call. */
  async refresh(): Promise<void> {
    const { etcd, copy } = this
    const stored = await etcd.get(KEY, true)
    if (stored?.revision !== this.#known!.revision) {
      const { version, seed } = copy.snapshot
      const found = await this.#read()
      if (!found || found.seed !== seed || found.version < version)
        throw etcd.distrust("it has lost this cluster's data")
      await copy.take(found)
    }
    // Another call may have read it, and not be done with it.
    if (copy.snapshot.version < this.#known!.version) await copy.idle()
    if (this.#noted === etcd.revision) return
    void this.#note.write({ seed: copy.snapshot.seed, revision: (this.#noted = etcd.revision) })
  }

  /** Says whether it is the catalog now. `base` is the version that it follows, or none if etcd is to be empty. */
  async store(snapshot: Snapshot, base?: number): Promise<boolean> {
    const value = await promisify(gzip)(JSON.stringify(snapshot))
    if (value.length > limits.etcdCatalogBytes)
      throw new HcomdError(
        'TOO_LARGE',
        'the catalog would be too large for etcd (etcdCatalogBytes); drop what is not needed',
      )
    if (base !== undefined) await this.refresh()
    if (base !== this.#known?.version) return false
    const stored = await this.etcd.swap(KEY, this.#known?.revision ?? 0, value).catch((error: HcomdError) => {
      throw error.with({ outcome: 'unknown' })
    })
    if (stored?.value.equals(value)) {
      await this.copy.take(snapshot)
      return true
    }
    // A first try may have landed unseen, and another keeper have followed it.
    const winner = stored && (await this.#decode(stored.value))
    if (winner && winner.version <= snapshot.version) return false
    throw new HcomdError('RANK_UNAVAILABLE', 'another rank changed the catalog meanwhile; retry', {
      outcome: 'unknown',
    })
  }

  async #read(): Promise<Snapshot | undefined> {
    const stored = await this.etcd.get(KEY)
    if (!stored) return undefined
    const snapshot = await this.#decode(stored.value)
    if (stored.revision > (this.#known?.revision ?? 0))
      this.#known = { revision: stored.revision, version: snapshot.version }
    return snapshot
  }

  async #decode(value: Buffer): Promise<Snapshot> {
    try {
      return JSON.parse((await promisify(gunzip)(value)).toString()) as Snapshot
    } catch {
      throw foreignValue('the catalog')
    }
  }
}
