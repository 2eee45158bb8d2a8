import { type Rows, elementsOf, packStrings } from '../../client/tensors.js'
import { bytesOf, dtypes, vectorDtypeOf } from '../../contract/dtypes.js'
import { type TensorShape, encodeHeader } from '../../contract/safetensors.js'
import type { OutputFiles, RowWriter } from './output-file.js'
import type { RowLayout } from './rows.js'

/** Three entries with the longest numbers take under 400. */
const HEADER_BYTES = 512

/** Writes the tensors of a write's body: `vectors`, and `keys` or `keyOffsets` and `keyBytes` unless rows are numbered. */
export async function safetensorsWriter(
  files: OutputFiles,
  path: string,
  { keyType, dtype, dim }: RowLayout,
): Promise<RowWriter<Rows>> {
  const file = await files.create(path)
  const integers = await files.create(path)
  const text = await files.create(path)
  await file.append(Buffer.alloc(HEADER_BYTES))
  if (keyType === 'string') await integers.append(bytesOf(BigInt64Array.of(0n)))
  return {
    async append({ keys, vectors }) {
      await file.append(bytesOf(elementsOf(vectors)))
      if (keyType === 'index') return
      if (!Array.isArray(keys)) return integers.append(bytesOf(keys))
      const { bytes, offsets } = packStrings(keys)
      const base = BigInt(text.sizeBytes)
      await integers.append(bytesOf(offsets.subarray(1).map((offset) => base + offset)))
      await text.append(bytes)
    },
    async finish(rows) {
      const tensors: Record<string, TensorShape> = {
        vectors: { dtype: dtypes[vectorDtypeOf(dtype)].safetensors, shape: [rows, dim] },
      }
      if (keyType === 'uint64') tensors.keys = { dtype: 'U64', shape: [rows] }
      if (keyType === 'string') {
        tensors.keyOffsets = { dtype: 'I64', shape: [rows + 1] }
        tensors.keyBytes = { dtype: 'U8', shape: [text.sizeBytes] }
      }
      await file.appendFrom(integers)
      await file.appendFrom(text)
      await file.overwriteStart(encodeHeader(tensors, undefined, HEADER_BYTES))
      return [file]
    },
  }
}
