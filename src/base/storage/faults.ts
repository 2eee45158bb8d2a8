// What storage says when a file is damaged, or the kernel refuses it something.
import { HcomdError, StartError } from '../../contract/errors.js'

export function damaged(path: string, cause: string, wayOut: string): StartError {
  return new StartError(
    `${path} is damaged: ${cause}. Nothing was changed. Restore it from a backup, or ${wayOut}.`,
  )
}

export function newerColumn(path: string, name: string): StartError {
  return new StartError(`${path} has rows with the column ${name}, from a newer hcomd; upgrade this one`)
}

export function diskFull(rank: number): HcomdError {
  const detail = `rank ${rank} has no room in its data folder; free some space or drop a table`
  return new HcomdError('DISK_FULL', detail, { ranks: [rank] })
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code
}

/** Node has no name for EDQUOT, only its number. */
export function isOutOfSpace(error: unknown): boolean {
  const EDQUOT = -122
  return (
    ['ENOSPC', 'EFBIG', 'DISK_FULL'].includes(codeOf(error)!) ||
    (error as NodeJS.ErrnoException).errno === EDQUOT
  )
}

export function isOutOfDescriptors(error: unknown): boolean {
  return codeOf(error) === 'EMFILE' || codeOf(error) === 'ENFILE'
}

/** For a client, of a failure that changed nothing. */
export function refusalOf(error: unknown, rank: number): unknown {
  if (isOutOfSpace(error)) return diskFull(rank)
  if (!isOutOfDescriptors(error)) return error
  const detail = `rank ${rank} has reached its limit of open files; retry, or raise it (ulimit -n, LimitNOFILE)`
  return new HcomdError('BUSY', detail, { ranks: [rank] })
}

/** For a start. Only what is in a file makes it damaged: a failure to read it says nothing of the file. */
export function unreadable(error: unknown, path: string): unknown {
  if (error instanceof StartError || error instanceof HcomdError || !codeOf(error)) return error
  const remedy = isOutOfDescriptors(error)
    ? 'the limit of open files is reached; raise it (ulimit -n, LimitNOFILE)'
    : 'check its disk and its permissions'
  return new StartError(`cannot read ${path} (${(error as Error).message}): ${remedy}`)
}
