// Keys between the forms that clients use and the packed form of the addon.
import { isUtf8 } from 'node:buffer'
import { packStringKeys, widenKeys } from '../../base/addon/integers.js'
import type { Keys } from '../../base/addon/tables.js'
import { type KeyType, bytesOf, viewAs } from '../../contract/dtypes.js'
import { HcomdError, invalid, quote } from '../../contract/errors.js'
import { type JsonInteger, exactItems, integerOf } from '../../contract/json.js'
import { requireWithin } from '../../contract/limits.js'
import type { Tensor } from '../../contract/safetensors.js'
import { type Arrays, offsetTensor, tensorNamed } from './arrays.js'

export const KEY_BYTES = 8
const END_BYTES = 4

export function keyTensorNames(keyType: KeyType): string[] {
  return keyType === 'string' ? ['keyBytes', 'keyOffsets'] : ['keys']
}

function integerKeysOfJson(items: readonly JsonInteger[], keyType: KeyType): Keys {
  const bytes = Buffer.allocUnsafe(items.length * KEY_BYTES)
  exactItems(items).forEach((item, position) => {
    const key = integerOf(item)
    if (key === undefined || key < -(2n ** 63n) || key >= 2n ** 64n) {
      const code = key !== undefined && keyType === 'index' ? 'OUT_OF_RANGE' : 'INVALID_REQUEST'
      const detail = `keys[${position}] is ${quote(item)}, but this table's keys are 64-bit integers, written in digits`
      throw new HcomdError(code, detail)
    }
    bytes.writeBigUInt64LE(BigInt.asUintN(64, key), position * KEY_BYTES)
  })
  return { count: items.length, bytes }
}

function stringKeysOfJson(items: readonly JsonInteger[]): Keys {
  const offsets = new Uint32Array(items.length + 1)
  exactItems(items).forEach((item, position) => {
    if (typeof item !== 'string') {
      throw invalid(
        `keys[${position}] is ${quote(item)}, but this table's keys are strings; put it in quotes`,
      )
    }
    if (!item.isWellFormed()) throw invalid(`keys[${position}] is ${quote(item)}, which has a lone surrogate`)
    offsets[position + 1] = offsets[position]! + Buffer.byteLength(item)
  })
  return packStringKeys(offsets, Buffer.from(items.join('')))
}

function keysOfTensors(tensors: ReadonlyMap<string, Tensor>, keyType: KeyType): Keys {
  if (keyType === 'string') {
    const { data } = tensorNamed(tensors, 'keyBytes', ['uint8'], 1)
    requireWithin('keysPerRequest', (tensors.get('keyOffsets')?.shape[0] ?? 0) - 1, 'keys')
    if (!isUtf8(data)) throw invalid('keyBytes is not UTF-8')
    return packStringKeys(offsetTensor(tensors, 'keyOffsets'), data)
  }
  const { dtype, shape, data } = tensorNamed(tensors, 'keys', ['int64', 'uint64', 'int32'], 1)
  requireWithin('keysPerRequest', shape[0]!, 'keys')
  return { count: shape[0]!, bytes: dtype === 'int32' ? widenKeys(data) : data }
}

export function keysOf({ keys, tensors }: Arrays, keyType: KeyType): Keys {
  if (tensors?.has('keys') && keyType === 'string') {
    throw invalid('this table has string keys: send them in JSON, or as the tensors keyBytes and keyOffsets')
  }
  if (tensors) return keysOfTensors(tensors, keyType)
  requireWithin('keysPerRequest', keys!.length, 'keys')
  return keyType === 'string' ? stringKeysOfJson(keys!) : integerKeysOfJson(keys!, keyType)
}

/** The `application/octet-stream` form. */
export function rawKeys(body: Uint8Array): Arrays {
  const count = body.byteLength / KEY_BYTES
  if (!Number.isInteger(count))
    throw invalid(`${body.byteLength} bytes are not a whole number of uint64 keys`)
  return { tensors: new Map([['keys', { dtype: 'U64', shape: [count], data: body }]]) }
}

/** A string key itself, or an integer key in decimal. */
export function keyText(keys: Keys, keyType: KeyType, position: number): string {
  const bytes = bytesOf(keys.bytes)
  if (keyType !== 'string') return String(bytes.readBigUInt64LE(position * KEY_BYTES))
  const text = keys.count * END_BYTES
  const endOf = (key: number) => text + (key < 0 ? 0 : bytes.readUInt32LE(key * END_BYTES))
  return bytes.toString('utf8', endOf(position - 1), endOf(position))
}

export function keyTensors(parts: readonly Keys[], keyType: KeyType): Record<string, Tensor> {
  const count = parts.reduce((sum, keys) => sum + keys.count, 0)
  if (keyType !== 'string') {
    return { keys: { dtype: 'U64', shape: [count], data: Buffer.concat(parts.map(({ bytes }) => bytes)) } }
  }
  const offsets = new BigInt64Array(count + 1)
  let filled = 0
  for (const { count, bytes } of parts) {
    const start = offsets[filled]!
    for (const end of viewAs(Uint32Array, bytes.subarray(0, count * END_BYTES)))
      offsets[++filled] = start + BigInt(end)
  }
  const text = Buffer.concat(parts.map(({ count, bytes }) => bytes.subarray(count * END_BYTES)))
  return {
    keyOffsets: { dtype: 'I64', shape: [count + 1], data: bytesOf(offsets) },
    keyBytes: { dtype: 'U8', shape: [text.length], data: text },
  }
}
