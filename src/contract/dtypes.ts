/** Element size and safetensors name of each dtype, in the order of native/kernels/dtype.h. */
export const dtypes = {
  int8: { bytes: 1, safetensors: 'I8' },
  int16: { bytes: 2, safetensors: 'I16' },
  int32: { bytes: 4, safetensors: 'I32' },
  int64: { bytes: 8, safetensors: 'I64' },
  uint8: { bytes: 1, safetensors: 'U8' },
  uint16: { bytes: 2, safetensors: 'U16' },
  uint32: { bytes: 4, safetensors: 'U32' },
  uint64: { bytes: 8, safetensors: 'U64' },
  float16: { bytes: 2, safetensors: 'F16' },
  bfloat16: { bytes: 2, safetensors: 'BF16' },
  float32: { bytes: 4, safetensors: 'F32' },
  float64: { bytes: 8, safetensors: 'F64' },
} as const

export type Dtype = keyof typeof dtypes
export const dtypeNames = Object.keys(dtypes) as Dtype[]

/** What a lookup can give. */
export const vectorDtypes = ['float32', 'float16', 'bfloat16'] as const
export type VectorDtype = (typeof vectorDtypes)[number]
export type FloatDtype = VectorDtype | 'float64'

/** How a table keeps its values. The integer ones are codes, with a scale and a bias for each row. */
export const tableDtypes = [...vectorDtypes, 'int8', 'int4'] as const
export type TableDtype = (typeof tableDtypes)[number]

export function isQuantized(dtype: TableDtype): dtype is 'int8' | 'int4' {
  return dtype === 'int8' || dtype === 'int4'
}

export function vectorDtypeOf(dtype: TableDtype): VectorDtype {
  return isQuantized(dtype) ? 'float32' : dtype
}

export const keyTypes = ['index', 'uint64', 'string'] as const
export type KeyType = (typeof keyTypes)[number]

export function isFloat(dtype: Dtype): dtype is FloatDtype {
  return dtype.includes('float')
}

export function dtypeOfSafetensors(name: string): Dtype | undefined {
  return dtypeNames.find((dtype) => dtypes[dtype].safetensors === name)
}

export function bytesOf(view: ArrayBufferView): Buffer {
  return Buffer.from(view.buffer, view.byteOffset, view.byteLength)
}

interface TypedArrayClass<T> {
  BYTES_PER_ELEMENT: number
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): T
}

/** Views `bytes` as elements; copies them when they start off an element boundary. */
export function viewAs<T>(type: TypedArrayClass<T>, bytes: Uint8Array): T {
  const aligned = bytes.byteOffset % type.BYTES_PER_ELEMENT === 0 ? bytes : new Uint8Array(bytes)
  return new type(aligned.buffer, aligned.byteOffset, bytes.byteLength / type.BYTES_PER_ELEMENT)
}
