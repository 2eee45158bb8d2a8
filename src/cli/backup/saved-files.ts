// Reads a backup's files, and gives none that differs from what the manifest says of it.
import { open } from 'node:fs/promises'
import { join } from 'node:path'
import { crc32 } from 'node:zlib'
import { giveBuffer, takeBuffer } from '../../base/buffer-pool.js'
import { codeOf } from '../../base/storage/faults.js'
import { readAt } from '../../base/storage/files.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { type SavedFile, damaged } from './manifest.js'

async function readInto(target: Buffer, path: string): Promise<Buffer> {
  const file = await open(path)
  try {
    const { size } = await file.stat()
    if (size !== target.length) throw damaged(path, `has ${size} bytes instead of ${target.length}`)
    return await readAt(file, target, 0)
  } finally {
    await file.close()
  }
}

/** The bytes are valid until `use` has settled. */
export async function withSavedFile(
  folder: string,
  saved: SavedFile,
  use: (bytes: Buffer) => Promise<unknown> | void,
): Promise<void> {
  const path = join(folder, saved.path)
  const buffer = takeBuffer(saved.bytes)
  const bytes = await readInto(buffer.subarray(0, saved.bytes), path).catch((error: Error) => {
    if (error instanceof HcomdError) throw error
    throw codeOf(error) === 'ENOENT'
      ? damaged(path, 'is missing')
      : invalid(`cannot read ${path}: ${error.message}`)
  })
  if (crc32(bytes) !== saved.crc32) throw damaged(path, 'does not match its checksum')
  await use(bytes)
  // After a failure a socket may still be reading it.
  giveBuffer(buffer)
}
