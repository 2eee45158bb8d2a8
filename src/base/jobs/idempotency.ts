import { createHash } from 'node:crypto'
import type { Cluster, Method } from '../cluster/cluster.js'
import { HcomdError, quote } from '../../contract/errors.js'
import { exactItems } from '../../contract/json.js'
import { limits } from '../../contract/limits.js'
import type { Tensor } from '../../contract/safetensors.js'
import { RecentMap } from './recent-map.js'

export interface Idempotency {
  key: string
  fingerprint: string
}

/** Equal for bodies that differ only in spacing and the order of their fields. */
export function idempotencyOf(
  key: string | undefined,
  body: unknown,
  tensors?: ReadonlyMap<string, Tensor>,
): Idempotency | undefined {
  if (key === undefined) return undefined
  const canonical = JSON.stringify(body, (_, value: unknown) => {
    if (typeof value === 'bigint') return String(value)
    if (Array.isArray(value)) return exactItems(value as unknown[])
    if (typeof value !== 'object' || value === null) return value
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
  })
  const hash = createHash('sha256').update(canonical)
  for (const [name, { data }] of tensors ?? []) hash.update(`${name} ${data.length}`).update(data)
  return { key, fingerprint: hash.digest('base64') }
}

/**
 * Which job each key started. A job's lowest member decides, so a repeat through any rank finds it, and no
 * rank is asked that the job does not need anyway.
 */
export class IdempotencyKeys {
  readonly #jobs = new RecentMap<Idempotency & { id: string }>(limits.idempotencyMs, limits.jobKeys)
  /** Gives the id of the job that has the key: the caller's, unless another came first. */
  readonly claim: Method<Idempotency & { id: string }, string>

  constructor(cluster: Cluster) {
    this.claim = cluster.method('job.claim', (claim: Idempotency & { id: string }) => this.remember(claim))
  }

  find({ key, fingerprint }: Idempotency): string | undefined {
    const known = this.#jobs.get(key)
    if (!known || known.fingerprint === fingerprint) return known?.id
    const detail = `the Idempotency-Key ${quote(key)} started job ${known.id} with another body; use a new key`
    throw new HcomdError('CONFLICT', detail, { jobId: known.id })
  }

  remember(claim: Idempotency & { id: string }): string {
    const first = this.find(claim)
    if (first === undefined) this.#jobs.set(claim.key, claim)
    return first ?? claim.id
  }
}
