// Keys from the forms that clients send to the packed form of the addon.
import { isUtf8 } from 'node:buffer'
import { packStringKeys, widenKeys } from '../../base/addon/integers.js'
import { KEY_BYTES, type Keys } from '../../base/addon/layout.js'
import type { KeyType } from '../../contract/dtypes.js'
import { HcomdError, invalid, quote } from '../../contract/errors.js'
import { type JsonInteger, exactItems, integerOf } from '../../contract/json.js'
import { requireWithin } from '../../contract/limits.js'
import type { Tensor } from '../../contract/safetensors.js'
import { type Arrays, offsetTensor, tensorNamed } from './arrays.js'

export function keyTensorNames(keyType: KeyType): string[] {
  return keyType === 'string' ? ['keyBytes', 'keyOffsets'] : ['keys']
}

type Items = readonly (JsonInteger | bigint)[]
type PlaceOf = (position: number) => string

function integerKeysOf(items: Items, keyType: KeyType, placeOf: PlaceOf): Keys {
  const bytes = Buffer.allocUnsafe(items.length * KEY_BYTES)
  items.forEach((item, position) => {
    const key = integerOf(item)
    if (key === undefined || key < -(2n ** 63n) || key >= 2n ** 64n) {
      const code = key !== undefined && keyType === 'index' ? 'OUT_OF_RANGE' : 'INVALID_REQUEST'
      const detail = `${placeOf(position)} is ${quote(item)}, but this table's keys are 64-bit integers, written in digits`
      throw new HcomdError(code, detail)
    }
    bytes.writeBigUInt64LE(BigInt.asUintN(64, key), position * KEY_BYTES)
  })
  return { count: items.length, bytes }
}

function stringKeysOf(items: Items, placeOf: PlaceOf): Keys {
  const offsets = new Uint32Array(items.length + 1)
  items.forEach((item, position) => {
    if (typeof item !== 'string') {
      throw invalid(
        `${placeOf(position)} is ${quote(item)}, but this table's keys are strings; put it in quotes`,
      )
    }
    if (!item.isWellFormed())
      throw invalid(`${placeOf(position)} is ${quote(item)}, which has a lone surrogate`)
    offsets[position + 1] = offsets[position]! + Buffer.byteLength(item)
  })
  return packStringKeys(offsets, Buffer.from(items.join('')))
}

/** From `exactItems`. */
export function keysOfItems(items: Items, keyType: KeyType, placeOf: PlaceOf): Keys {
  return keyType === 'string' ? stringKeysOf(items, placeOf) : integerKeysOf(items, keyType, placeOf)
}

/** `name` is that of the tensor of integer keys. */
export function keysOfTensors(tensors: ReadonlyMap<string, Tensor>, keyType: KeyType, name = 'keys'): Keys {
  if (keyType === 'string') {
    const { data } = tensorNamed(tensors, 'keyBytes', ['uint8'], 1)
    requireWithin('keysPerRequest', (tensors.get('keyOffsets')?.shape[0] ?? 0) - 1, 'keys')
    if (!isUtf8(data)) throw invalid('keyBytes is not UTF-8')
    return packStringKeys(offsetTensor(tensors, 'keyOffsets'), data)
  }
  const { dtype, shape, data } = tensorNamed(tensors, name, ['int64', 'uint64', 'int32'], 1)
  requireWithin('keysPerRequest', shape[0]!, name)
  return { count: shape[0]!, bytes: dtype === 'int32' ? widenKeys(data) : data }
}

export function keysOf({ keys, tensors }: Arrays, keyType: KeyType): Keys {
  if (tensors?.has('keys') && keyType === 'string') {
    throw invalid('this table has string keys: send them in JSON, or as the tensors keyBytes and keyOffsets')
  }
  if (tensors) return keysOfTensors(tensors, keyType)
  requireWithin('keysPerRequest', keys!.length, 'keys')
  return keysOfItems(exactItems(keys!), keyType, (position) => `keys[${position}]`)
}

/** The `application/octet-stream` form. */
export function rawKeys(body: Uint8Array): Arrays {
  const count = body.byteLength / KEY_BYTES
  if (!Number.isInteger(count))
    throw invalid(`${body.byteLength} bytes are not a whole number of uint64 keys`)
  return { tensors: new Map([['keys', { dtype: 'U64', shape: [count], data: body }]]) }
}
