// Finding and compiling a thousand modules is most of a start. The bundle has them in one file, beside V8's bytecode
// for it. It is only a cache: where it is missing or out of date, the modules are loaded.
import { existsSync, readFileSync, statSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { Script } from 'node:vm'
import type * as Entry from './entry.js'

type Bundle = typeof Entry

const ROOT_URL = new URL('../../../..', import.meta.url)
export const ROOT = fileURLToPath(ROOT_URL)
export const FOLDER = join(ROOT, 'build/bundle')
export const CODE = join(FOLDER, 'hcomd.js')
export const BYTECODE = join(FOLDER, 'bytecode')
/** The files that it was made from, relative to ROOT, one a line. Written last. */
export const SOURCES = join(FOLDER, 'sources')

export function isCurrent(): boolean {
  try {
    const madeAt = statSync(SOURCES).mtimeMs
    const sources = readFileSync(SOURCES, 'utf8').split('\n')
    return (
      existsSync(CODE) &&
      existsSync(BYTECODE) &&
      sources.every((source) => statSync(ROOT + source).mtimeMs <= madeAt)
    )
  } catch {
    return false
  }
}

/** V8 ignores bytecode that is from another version of it. */
export function evaluate(cachedData?: Buffer): { script: Script; bundle: Bundle } {
  const script = new Script(readFileSync(CODE, 'latin1'), { filename: CODE, cachedData })
  const define = script.runInThisContext() as (require: NodeJS.Require, module: object, root: URL) => void
  const module = { exports: {} as Bundle }
  define(createRequire(CODE), module, ROOT_URL)
  return { script, bundle: module.exports }
}

export function currentBundle(): Bundle | undefined {
  return isCurrent() ? evaluate(readFileSync(BYTECODE)).bundle : undefined
}
