// The routes that carry rows each take JSON or a binary form, and answer in the same.
import type { FastifyRequest } from 'fastify'
import { invalid } from '../src/contract/errors.js'
import { SAFETENSORS_TYPE, decodeSafetensors } from '../src/contract/safetensors.js'
import type { Arrays } from '../src/services/tables/arrays.js'
import { rawKeys } from '../src/services/tables/keys.js'
import { JSON_TYPE, RAW_TYPE } from './http/bodies.js'

/** A JSON body as it is, or a binary body's arrays together with the query's options. */
export function fieldsOf<Json, Options extends object>(
  mediaType: string | undefined,
  body: unknown,
  options: Options,
): Json | (Options & Arrays) {
  if (body === undefined) throw invalid('the body is missing')
  if (mediaType !== JSON_TYPE) {
    const { tensors } = mediaType === RAW_TYPE ? rawKeys(body as Buffer) : decodeSafetensors(body as Buffer)
    return { tensors, ...options }
  }
  const misplaced = Object.entries(options).find(([, value]) => value !== undefined)
  if (misplaced)
    throw invalid(`the query has "${misplaced[0]}", but with a JSON body the options go in the body`)
  return body as Json
}

export function replyTypeOf({
  mediaType = JSON_TYPE,
  headers,
}: Pick<FastifyRequest, 'mediaType' | 'headers'>): string {
  return headers.accept === SAFETENSORS_TYPE ? SAFETENSORS_TYPE : mediaType
}
