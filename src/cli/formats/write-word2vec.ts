import { type Rows, widen } from '../../client/tensors.js'
import { invalid, quote } from '../../contract/errors.js'
import { formatFloat32 } from './decimal.js'
import type { OutputFiles, RowWriter } from './output-file.js'

export async function word2vecWriter(
  files: OutputFiles,
  path: string,
  dim: number,
  expectedRows: number,
): Promise<RowWriter<Rows>> {
  const header = (rows: number) => `${rows} ${dim}\n`
  const file = await files.create(path)
  await file.append(header(expectedRows))
  return {
    async append({ keys, vectors }) {
      const values = widen(vectors)
      let text = ''
      keys.forEach((key, row) => {
        if (typeof key === 'string' && /^$|[ \t\r\n]/.test(key)) {
          throw invalid(
            `word2vec cannot hold the key ${quote(key)}, as white space ends a word; export to safetensors`,
          )
        }
        text += `${key} ${Array.from(values.subarray(row * dim, (row + 1) * dim), formatFloat32).join(' ')}\n`
      })
      await file.append(text)
    },
    async finish(rows) {
      if (rows === expectedRows) return [file]
      const corrected = await files.create(path)
      await corrected.append(header(rows))
      await corrected.appendFrom(file, header(expectedRows).length)
      return [corrected]
    },
  }
}
