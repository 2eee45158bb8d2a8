// Safetensors files that say what they should be, and the requests that publish and read them.
import { createCipheriv, hash } from 'node:crypto'
import { SAFETENSORS_TYPE, encodeSafetensors } from '../../dist/src/contract/safetensors.js'
import { until } from '../support/cluster.js'

export const MiB = 2 ** 20
export const AS_FILE = { 'content-type': SAFETENSORS_TYPE }

export const digestOf = (bytes) => hash('sha256', bytes)

/** The same bytes for the same `step`. */
export function fileOf(step, dataBytes = 1000) {
  const key = hash('md5', String(step), 'buffer')
  const data = createCipheriv('aes-128-ctr', key, key).update(Buffer.alloc(dataBytes))
  return encodeSafetensors({ w: { dtype: 'U8', shape: [dataBytes], data } }, { step: String(step) })
}

export const versionsPath = (name) => `/v1/weights/${name}/versions`

export function publish(rank, name, file, query = '', headers = {}) {
  const type = file instanceof Uint8Array || file.pipe ? AS_FILE : {}
  return rank.post(`${versionsPath(name)}?wait=true${query}`, file, { ...type, ...headers })
}

/** The version's number and digest, or the error's code. */
export async function download(rank, name, version = 'latest') {
  const { status, headers, body } = await rank.get(`${versionsPath(name)}/${version}`)
  return status === 200 ? [Number(headers['hcomd-version']), digestOf(body)] : body.code
}

export function allHold(rank, name, version) {
  return until(`every rank to hold version ${version} of ${name}`, async () =>
    (await rank.must('GET', `/v1/weights/${name}`)).ranks.every((each) => each.version === version),
  )
}
