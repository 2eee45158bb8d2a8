import { ByteWriter, ParquetWriter } from 'hyparquet-writer'
import { type Rows, widen } from '../../client/tensors.js'
import type { OutputFiles, RowWriter } from './output-file.js'
import type { RowLayout } from './rows.js'

type Schema = ConstructorParameters<typeof ParquetWriter>[0]['schema']

function schemaOf(keyType: RowLayout['keyType']): Schema {
  const key = {
    string: { type: 'BYTE_ARRAY', converted_type: 'UTF8' },
    uint64: { type: 'INT64', converted_type: 'UINT_64' },
    index: { type: 'INT64' },
  } as const
  return [
    { name: 'root', num_children: 2 },
    { name: 'key', repetition_type: 'REQUIRED', ...key[keyType] },
    { name: 'vector', repetition_type: 'REQUIRED', converted_type: 'LIST', num_children: 1 },
    { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
    { name: 'element', repetition_type: 'REQUIRED', type: 'FLOAT' },
  ]
}

/** The columns `key` and `vector`, a list of float32, with a row group for each page. Floats do not compress. */
export async function parquetWriter(
  files: OutputFiles,
  path: string,
  { keyType, dim }: RowLayout,
): Promise<RowWriter<Rows>> {
  const file = await files.create(path)
  const bytes = new ByteWriter()
  const writer = new ParquetWriter({
    writer: bytes,
    schema: schemaOf(keyType),
    codec: 'UNCOMPRESSED',
    statistics: false,
  })
  async function flush(): Promise<void> {
    await file.append(bytes.getBytes())
    bytes.index = 0
  }
  return {
    async append({ keys, vectors }) {
      const values = widen(vectors)
      const lists = Array.from({ length: keys.length }, (_, row) =>
        Array.from(values.subarray(row * dim, (row + 1) * dim)),
      )
      const plain = { encoding: 'PLAIN', offsetIndex: false } as const
      const columnData = [
        { name: 'key', data: Array.from<string | bigint>(keys), ...plain },
        { name: 'vector', data: lists, ...plain },
      ]
      await writer.write({ columnData, rowGroupSize: keys.length })
      await flush()
    },
    async finish() {
      await writer.finish()
      await flush()
      return [file]
    },
  }
}
