// What etcd's JSON gateway answers. Another service may be at its address.
import { isRecord } from '../../contract/safetensors.js'

/** The gateway leaves out what is false, zero or empty, and gives 64-bit numbers as text. */
export interface Range {
  kvs?: { key: string; value?: string; mod_revision: string }[]
  more?: boolean
}

export interface Reply extends Range {
  header: { revision?: string }
  succeeded?: boolean
  responses: { response_range: Range }[]
  token: string
}

function isRevision(text: unknown): boolean {
  return typeof text === 'string' && /^\d{1,16}$/.test(text)
}

function isPair(pair: unknown): boolean {
  if (!isRecord(pair)) return false
  const { key, value = '', mod_revision: revision } = pair
  return typeof key === 'string' && typeof value === 'string' && isRevision(revision)
}

function isRange(range: unknown): boolean {
  if (!isRecord(range)) return false
  const { kvs = [], more } = range
  return Array.isArray(kvs) && kvs.every(isPair) && (kvs.length > 0 || !more)
}

export function isWellFormed(reply: Reply, ofSwap: boolean): boolean {
  if (!isRange(reply) || !isRecord(reply.header)) return false
  if (!ofSwap) return isRevision(reply.header.revision ?? '0')
  return (
    isRevision(reply.header.revision) && (reply.succeeded || isRange(reply.responses?.[0]?.response_range))
  )
}
