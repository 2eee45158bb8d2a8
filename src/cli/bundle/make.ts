// Makes the bundle where hcomd is installed, so that it holds the dependencies that are there, compiled by their Node.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join, relative, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { Plugin } from 'esbuild'
import { BYTECODE, CODE, evaluate, FOLDER, isCurrent, ROOT, SOURCES } from './load.js'

const UNBUNDLED_PACKAGES = [
  // These find files or addons beside themselves.
  'lmdb',
  'ws',
  '@fastify/swagger-ui',
  // Few processes need these, and all would have to read them.
  '@fastify/ajv-compiler',
  '@fastify/fast-json-stringify-compiler',
  '@fastify/static',
  '@fastify/swagger',
  'hyparquet*',
  'light-my-request',
  'pino-pretty',
]
/** Tests and benchmarks change these from a preloaded module. `limits.js` imports `errors.js`. */
const UNBUNDLED_MODULES = /\/(contract\/(limits|errors)|metrics\/durations)\.js$/

function isOwn(path: string): boolean {
  return path.startsWith(join(ROOT, 'dist/'))
}

const ownModules: Plugin = {
  name: 'own modules',
  setup(build) {
    build.onResolve({ filter: /^\./ }, ({ path, resolveDir }) => {
      const file = join(resolveDir, path)
      return isOwn(file) && UNBUNDLED_MODULES.test(file)
        ? { path: relative(FOLDER, file), external: true }
        : null
    })
    // A late `require` is bundled too, and a module still finds the files beside it.
    build.onLoad({ filter: /\.js$/ }, ({ path }) => {
      if (!isOwn(path)) return null
      const contents = readFileSync(path, 'utf8')
        .replaceAll('createRequire(import.meta.url)(', 'require(')
        .replaceAll('import.meta.url', `new URL(${JSON.stringify(relative(ROOT, path))}, packageRoot).href`)
      return { contents }
    })
  },
}

/** A package stands for its files, of which there are too many to check at each start. */
function sourceOf(input: string): string {
  const path = resolve(ROOT, input)
  return relative(
    ROOT,
    isOwn(path) ? path : path.replace(/^(.*node_modules\/(?:@[^/]+\/)?[^/]+)\/.*/, '$1/package.json'),
  )
}

/** Such text needs no decoding. One wider character, in a comment, would also double its size in V8. */
function asAscii(code: string): string {
  return code.replace(/[\x80-\uffff]/g, (wide) => `\\u${wide.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

async function make(): Promise<void> {
  rmSync(FOLDER, { recursive: true, force: true })
  const { build } = await import('esbuild')
  const { metafile, outputFiles } = await build({
    absWorkingDir: ROOT,
    entryPoints: ['dist/src/cli/bundle/entry.js'],
    outfile: CODE,
    bundle: true,
    platform: 'node',
    external: UNBUNDLED_PACKAGES,
    plugins: [ownModules],
    // A script that comes from bytecode has no `import()`.
    supported: { 'dynamic-import': false },
    banner: { js: "(function (require, module, packageRoot) { 'use strict';" },
    footer: { js: '})' },
    metafile: true,
    write: false,
    logLevel: 'silent',
  })
  mkdirSync(FOLDER, { recursive: true })
  writeFileSync(CODE, asAscii(outputFiles[0]!.text))
  const { script, bundle } = evaluate()
  // A rank sets a mask that would keep these files from the user who runs hcomd.
  const mask = process.umask(0o077)
  await bundle.warmUp()
  process.umask(mask)
  writeFileSync(BYTECODE, script.createCachedData())
  const inputs = [...Object.keys(metafile.inputs), fileURLToPath(import.meta.url)]
  writeFileSync(SOURCES, [...new Set(inputs.map(sourceOf))].join('\n'))
}

if (!isCurrent() || evaluate(readFileSync(BYTECODE)).script.cachedDataRejected) {
  await make().catch((error: Error) =>
    console.error(`hcomd has no bundle, and will start slowly: ${error.message}`),
  )
}
process.exit(0)
