// Takes a data folder for this process, and closes it to other users.
import { accessSync, chmodSync, constants, mkdirSync, openSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { StartError } from '../../contract/errors.js'
import { tryLock } from '../addon/process.js'

const OTHERS = 0o077

/** The folder goes last, so that a start which is cut short does it again. */
function closeToOthers(folder: string): void {
  if ((statSync(folder).mode & OTHERS) === 0) return
  const inside = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isSymbolicLink())
    .map(({ parentPath, name }) => join(parentPath, name))
  for (const path of [...inside, folder]) chmodSync(path, statSync(path).mode & ~OTHERS)
}

export function lockFolder(path: string): void {
  try {
    // For every file and folder from here on.
    process.umask(OTHERS)
    mkdirSync(path, { recursive: true })
    accessSync(path, constants.R_OK | constants.W_OK)
    if (tryLock(openSync(path, 'r'))) return closeToOthers(path)
  } catch (error) {
    throw new StartError(
      `cannot keep data in ${path} (${(error as Error).message}); choose another --data-dir`,
    )
  }
  throw new StartError(`${path} is in use by another hcomd process; stop it, or choose another --data-dir`)
}
