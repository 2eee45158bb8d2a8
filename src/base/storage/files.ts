import { type FileHandle, open, rename, rm, statfs } from 'node:fs/promises'
import { dirname } from 'node:path'

/** A new or renamed file survives a power cut only once its folder is synced. */
export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r')
  await folder.sync().finally(() => folder.close())
}

/** `path` either does not appear, or is whole and on disk. */
export async function writeWhole<T>(path: string, write: (file: FileHandle) => Promise<T>): Promise<T> {
  const draft = `${path}.tmp`
  const file = await open(draft, 'w')
  try {
    const result = await write(file)
    await file.sync()
    await rename(draft, path)
    await syncFolder(dirname(path))
    return result
  } finally {
    await file.close()
    await rm(draft, { force: true })
  }
}

export async function freeBytes(path: string): Promise<number> {
  const { bavail, bsize } = await statfs(path)
  return bavail * bsize
}
