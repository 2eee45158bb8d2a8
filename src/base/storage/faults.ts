// What storage says when a file is damaged or the disk is full.
import { constants } from 'node:os'
import { HcomdError, StartError } from '../../contract/errors.js'

const { ENOSPC, EDQUOT, EFBIG } = constants.errno

export function damaged(path: string, cause: string, wayOut: string): StartError {
  return new StartError(
    `${path} is damaged: ${cause}. Nothing was changed. Restore it from a backup, or ${wayOut}.`,
  )
}

export function diskFull(rank: number): HcomdError {
  const detail = `rank ${rank} has no room in its data folder; free some space or drop a table`
  return new HcomdError('DISK_FULL', detail, { ranks: [rank] })
}

/** Node's errors have a negative `errno`. LMDB's have a positive `code`. */
export function isOutOfSpace(error: unknown): boolean {
  const { errno = 0, code } = error as { errno?: number; code?: unknown }
  return [ENOSPC, EDQUOT, EFBIG].some((number) => number === -errno || number === code)
}
