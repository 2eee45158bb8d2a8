// NumPy's .npz: a zip archive of .npy files.
import { createInflateRaw, crc32 } from 'node:zlib'
import { type Entry, fromFdPromise } from 'yauzl'
import { HcomdError, quote } from '../../contract/errors.js'
import { CHUNK_BYTES, type InputFile, type InputFiles, headOf } from './input-file.js'
import type { NamedArray } from './named-arrays.js'
import { describeNpy, readNpyKeys, readNpyMatrix } from './npy.js'
import type { ReadOptions } from './rows.js'

const NPY_SUFFIX = '.npy'

async function listEntries(file: InputFile): Promise<[Entry, dataStart: number][]> {
  const entries: [Entry, number][] = []
  try {
    // It is never closed, as that would close the descriptor.
    const zip = await fromFdPromise(file.descriptor, { autoClose: false })
    for await (const entry of zip.eachEntry()) {
      if (entry.fileName.endsWith(NPY_SUFFIX) && entry.canDecodeFileData())
        entries.push([entry, (await zip.readLocalFileHeaderPromise(entry, { minimal: true })).fileDataStart])
    }
  } catch (error) {
    if (error instanceof HcomdError) throw error
    throw file.error(`the zip archive is damaged or cut short: ${quote((error as Error).message)}`)
  }
  return entries
}

export async function listNpz(
  file: InputFile,
  files: InputFiles,
  options: ReadOptions,
): Promise<NamedArray[]> {
  const arrays: NamedArray[] = []
  for (const [entry, dataStart] of await listEntries(file)) {
    const name = entry.fileName.slice(0, -NPY_SUFFIX.length)
    const stored = file.stretch(`${file.path}, array ${quote(name)}`, dataStart, entry.compressedSize)
    const chunks = () =>
      entry.isCompressed()
        ? stored.unpacked(createInflateRaw({ chunkSize: CHUNK_BYTES }), 'zip')
        : stored.chunks()
    async function open(): Promise<InputFile> {
      const array = entry.isCompressed() ? await files.spool(stored.path, chunks()) : stored
      let crc = 0
      for await (const chunk of array.chunks()) crc = crc32(chunk, crc)
      if (crc !== entry.crc32) throw stored.error('it does not match its checksum, so the file is damaged')
      return array
    }
    arrays.push({
      name,
      ...describeNpy(stored, await headOf(chunks(), CHUNK_BYTES)),
      matrix: async () => readNpyMatrix(await open()),
      keys: async () => readNpyKeys(await open(), options),
    })
  }
  if (arrays.length > 0) return arrays
  throw file.error(
    'this is a zip archive with no .npy in it; unzip it, or save a workbook as CSV and a .pt as safetensors',
  )
}
