// File calls as storage needs them. After a failed sync nobody knows what the disk holds, so it ends the rank.
import { type FileHandle, mkdir, open, rename, rm } from 'node:fs/promises'
import { statfsSync } from 'node:fs'
import { dirname } from 'node:path'
import { limits } from '../../contract/limits.js'
import { endRank } from '../invariant.js'
import { codeOf, isOutOfSpace } from './faults.js'

const DEADLINE_TICKS = 10

/** Counted in ticks, so that a process which was itself stopped does not blame the disk. */
export async function inTime<T>(path: string, work: Promise<T>): Promise<T> {
  let ticks = 0
  const timer = setInterval(() => {
    if (++ticks > DEADLINE_TICKS)
      endRank(`the disk of ${path} has not answered for ${limits.syncMs} ms (syncMs)`)
  }, limits.syncMs / DEADLINE_TICKS)
  return work.finally(() => clearInterval(timer))
}

/** `disposable` is for a file that nothing relies on yet: there a full disk is thrown. */
export function syncData(file: FileHandle, path: string, disposable = false): Promise<void> {
  return inTime(path, file.datasync()).catch((error: unknown) => {
    if (disposable && isOutOfSpace(error)) throw error
    endRank(`${path} could not be synced`, error)
  })
}

/** Runs `change`, which makes, renames or removes something in the folder, and puts that on disk. */
export async function changeFolder<T>(path: string, change?: () => Promise<T>): Promise<T | undefined> {
  // Opened first, so that a lack of descriptors comes before the change.
  const folder = await open(path, 'r')
  try {
    const result = change && (await inTime(path, change()))
    await inTime(path, folder.sync()).catch((error: unknown) => endRank(`${path} could not be synced`, error))
    return result
  } finally {
    // The change is made, so nothing may be thrown.
    await folder.close().catch(() => {})
  }
}

/** On disk when it resolves. Not Node's recursive `mkdir`, which reports a full disk as ENOENT. */
export async function makeFolder(path: string): Promise<void> {
  await changeFolder(dirname(path), () =>
    mkdir(path).catch((error: unknown) => {
      if (codeOf(error) !== 'EEXIST') throw error
    }),
  )
}

/** `path` either stays as it was, or is whole and on disk. */
export async function writeWhole<T>(path: string, write: (file: FileHandle) => Promise<T>): Promise<T> {
  const draft = `${path}.tmp`
  const file = await open(draft, 'w')
  try {
    const result = await write(file)
    await syncData(file, draft, true)
    await changeFolder(dirname(path), () =>
      rename(draft, path).catch((error: unknown) => {
        if (isOutOfSpace(error)) throw error
        endRank(`${draft} could not be renamed`, error)
      }),
    )
    return result
  } catch (error) {
    await rm(draft, { force: true })
    throw error
  } finally {
    await file.close().catch(() => {})
  }
}

/** A write that the disk cuts short is taken up again, which is when it says why. */
export async function writeAt(
  file: FileHandle,
  path: string,
  buffers: Uint8Array[],
  position: number,
): Promise<void> {
  for (let left = buffers.filter(({ length }) => length > 0); left.length > 0;) {
    let { bytesWritten } = await inTime(path, file.writev(left, position))
    position += bytesWritten
    const unfinished = left.findIndex(({ length }) => (bytesWritten -= length) < 0)
    left = unfinished < 0 ? [] : [left[unfinished]!.subarray(bytesWritten), ...left.slice(unfinished + 1)]
  }
}

/** Shorter than `target` only where the file ends. */
export async function readAt(file: FileHandle, target: Buffer, position: number): Promise<Buffer> {
  for (let done = 0; done < target.length;) {
    const { bytesRead } = await file.read(target, done, target.length - done, position + done)
    if (bytesRead === 0) return target.subarray(0, done)
    done += bytesRead
  }
  return target
}

export function freeBytes(path: string): number {
  const { bavail, bsize } = statfsSync(path)
  return bavail * bsize
}
