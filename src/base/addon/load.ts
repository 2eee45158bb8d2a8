import { createRequire } from 'node:module'
import { type ErrorCode, HcomdError, StartError } from '../../contract/errors.js'

/** A small native call gives its result at once; a larger one runs on the addon's threads. */
export type Eventually<T> = T | Promise<T>

/** JavaScript's share in a native object. */
export interface Handle<Kind extends string> {
  readonly handleOf: Kind
}

interface Module {
  setErrorFactory(make: (code: ErrorCode, detail: string, ranks: number[], hcclResult: number) => Error): void
  release(handle: Handle<string>): Promise<void>
}

const require = createRequire(import.meta.url)
let loaded: Module | undefined

function load(): Module {
  let module: Module
  try {
    module = require('#addon') as Module
  } catch (error) {
    throw new StartError(
      `the native addon is not built for this Node.js (${(error as Error).message.split('\n')[0]}). ` +
        'In a checkout run "npm run build"; for an installed package, "npm rebuild hcomd". ' +
        'Both need g++, make and python3.',
    )
  }
  module.setErrorFactory(
    (code, detail, ranks, hcclResult) =>
      new HcomdError(code, detail, {
        ranks: ranks.length > 0 ? ranks : undefined,
        hcclResult: hcclResult || undefined,
      }),
  )
  return module
}

/** The addon, loaded on first use, as the caller's part of its functions. */
export function addon<Functions>(): Functions & Module {
  loaded ??= load()
  return loaded as Functions & Module
}

/** Where the optional UCX module is, if it was built. */
export function ucxModulePath(): string | undefined {
  try {
    return require.resolve('#ucx')
  } catch {
    return undefined
  }
}
