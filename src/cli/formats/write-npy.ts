import { type Rows, elementsOf, widen } from '../../client/tensors.js'
import { bytesOf } from '../../contract/dtypes.js'
import { invalid, quote } from '../../contract/errors.js'
import { CODE_POINT_BYTES, NPY_MAGIC } from './npy.js'
import type { OutputFiles, RowWriter } from './output-file.js'
import type { RowLayout } from './rows.js'

const HEADER_BYTES = 128
const PADDED_CHUNK_BYTES = 1024 * 1024

type KeyWriter = RowWriter<Rows['keys']>

function npyHeader(descr: string, shape: string): Buffer {
  const header = Buffer.alloc(HEADER_BYTES, ' ')
  let at = NPY_MAGIC.copy(header)
  at = header.writeUInt16LE(1, at)
  at = header.writeUInt16LE(HEADER_BYTES - at - 2, at)
  header.write(`{'descr': '${descr}', 'fortran_order': False, 'shape': (${shape}), }`, at)
  header.write('\n', HEADER_BYTES - 1)
  return header
}

function refuseKeys(keys: Rows['keys'], pattern: RegExp, holder: string): void {
  const key = Array.isArray(keys) ? keys.find((key) => pattern.test(key)) : undefined
  if (key !== undefined) throw invalid(`the key ${quote(key)} would not read back from ${holder}`)
}

async function textKeyWriter(files: OutputFiles, path: string): Promise<KeyWriter> {
  const file = await files.create(path)
  return {
    async append(keys) {
      refuseKeys(
        keys,
        /^$|^\uFEFF|[\r\n]|[ \t]$/,
        'a line of text; give --keys an .npy file, or export to safetensors',
      )
      await file.append(`${keys.join('\n')}\n`)
    },
    finish: () => Promise.resolve([file]),
  }
}

async function integerKeyWriter(files: OutputFiles, path: string): Promise<KeyWriter> {
  const file = await files.create(path)
  await file.append(Buffer.alloc(HEADER_BYTES))
  return {
    append: (keys) => file.append(bytesOf(keys as BigUint64Array)),
    async finish(rows) {
      await file.overwriteStart(npyHeader('<u8', `${rows},`))
      return [file]
    },
  }
}

/** NumPy pads every string to the longest, so the pages wait on disk until that is known. */
async function stringKeyWriter(files: OutputFiles, path: string): Promise<KeyWriter> {
  const file = await files.create(path)
  const waiting = await files.create(path)
  const pages: [position: number, lengthBytes: number][] = []
  let width = 1
  return {
    async append(keys) {
      refuseKeys(keys, /\0$/, 'an npy file, which drops a last NUL; export to safetensors')
      for (const key of keys as string[]) if (key.length > width) width = Math.max(width, [...key].length)
      const page = Buffer.from(JSON.stringify(keys))
      pages.push([waiting.sizeBytes, page.length])
      await waiting.append(page)
    },
    async finish(rows) {
      await file.append(npyHeader(`<U${width}`, `${rows},`))
      for (const page of pages) {
        const keys = JSON.parse((await waiting.read(...page)).toString()) as string[]
        while (keys.length > 0) {
          const chunk = keys.splice(0, Math.ceil(PADDED_CHUNK_BYTES / CODE_POINT_BYTES / width))
          const codePoints = new Uint32Array(chunk.length * width)
          chunk.forEach((key, row) =>
            codePoints.set(
              [...key].map((character) => character.codePointAt(0)!),
              row * width,
            ),
          )
          await file.append(bytesOf(codePoints))
        }
      }
      return [file]
    },
  }
}

function keyWriter(files: OutputFiles, path: string, { keyType }: RowLayout): Promise<KeyWriter> {
  if (!/\.npy$/i.test(path)) return textKeyWriter(files, path)
  return keyType === 'string' ? stringKeyWriter(files, path) : integerKeyWriter(files, path)
}

export async function npyWriter(
  files: OutputFiles,
  path: string,
  layout: RowLayout,
  keysPath?: string,
): Promise<RowWriter<Rows>> {
  const file = await files.create(path)
  const keyFile = keysPath === undefined ? undefined : await keyWriter(files, keysPath, layout)
  const half = layout.dtype === 'float16'
  await file.append(Buffer.alloc(HEADER_BYTES))
  return {
    async append({ keys, vectors }) {
      await keyFile?.append(keys)
      await file.append(bytesOf(half ? elementsOf(vectors) : widen(vectors)))
    },
    async finish(rows) {
      await file.overwriteStart(npyHeader(half ? '<f2' : '<f4', `${rows}, ${layout.dim}`))
      return [file, ...((await keyFile?.finish(rows)) ?? [])]
    },
  }
}
