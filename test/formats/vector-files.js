// Writes vector files without the product's writers, and reads them with its readers.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { widen } from '../../dist/src/client/tensors.js'
import { readRows } from '../../dist/src/cli/formats/read-rows.js'

export const folder = mkdtempSync(join(tmpdir(), 'hcomd-files-'))
process.on('exit', () => rmSync(folder, { recursive: true, force: true }))

let saved = 0

/** The default name has no extension: formats are told by content. */
export function save(content, name = `file-${saved++}`) {
  const path = join(folder, name)
  writeFileSync(path, content)
  return path
}

export const raw = (values) => Buffer.from(values.buffer, values.byteOffset, values.byteLength)
export const float32 = (...values) => raw(Float32Array.from(values.flat(2)))

export function npy(descr, shape, data, { fortran = false, version = 1, headerBytes = 118 } = {}) {
  const dtype = descr.startsWith('[') ? descr : `'${descr}'`
  const dict = `{'descr': ${dtype}, 'fortran_order': ${fortran ? 'True' : 'False'}, 'shape': (${shape},), }`
  const length = Buffer.alloc(version === 1 ? 2 : 4)
  length.writeUInt16LE(headerBytes)
  const magic = Buffer.from([0x93, ...Buffer.from('NUMPY'), version, 0])
  return Buffer.concat([magic, length, Buffer.from(`${dict.padEnd(headerBytes - 1)}\n`), data])
}

export function withLength(json) {
  return Buffer.concat([raw(BigUint64Array.of(BigInt(Buffer.byteLength(json)))), Buffer.from(json)])
}

/** `tensors` maps a name to [dtype, shape, bytes]. The data starts `misalignment` bytes past a multiple of 8. */
export function safetensors(tensors, misalignment = 0) {
  let end = 0
  const entries = Object.entries(tensors).map(([name, [dtype, shape, data]]) => [
    name,
    { dtype, shape, data_offsets: [end, (end += data.length)] },
  ])
  const json = JSON.stringify(Object.fromEntries(entries))
  const header = withLength(json.padEnd(Math.ceil(json.length / 8) * 8 + misalignment))
  return Buffer.concat([header, ...Object.values(tensors).map(([, , data]) => data)])
}

export function word2vecBinary(rows, ending = '\n') {
  const parts = rows.flatMap(([key, values]) => [key, ' ', float32(values), ending])
  return Buffer.concat([`${rows.length} ${rows[0][1].length}\n`, ...parts].map((part) => Buffer.from(part)))
}

/** Gives the layout, the notices, and `rows` as [key, values] pairs. */
export function loadPath(path, options = {}) {
  const notices = []
  return readRows(path, { ...options, notify: (notice) => notices.push(notice) }, async (source, format) => {
    const { keyType, dtype, dim } = source
    const rows = []
    for await (const { keys, vectors } of source.batches()) {
      const values = widen(vectors)
      keys.forEach((key, row) => rows.push([key, [...values.subarray(row * dim, (row + 1) * dim)]]))
    }
    return { format, keyType, dtype, dim, rows, notices }
  })
}

export const load = (content, options) => loadPath(save(content), options)
export const rowsOf = async (content, options) => (await load(content, options)).rows
export const refusal = (message) => ({ code: 'INVALID_REQUEST', message })
