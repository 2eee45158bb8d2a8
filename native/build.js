// Builds the addon with npm's own node-gyp, after naming any tool that is missing.
import { spawnSync } from 'node:child_process'
import { existsSync, readFileSync, readdirSync, writeFileSync } from 'node:fs'

/**
 * @param {string} command
 * @returns {boolean}
 */
function succeeds(command) {
  return spawnSync(command, { shell: true, stdio: 'ignore' }).status === 0
}

/** @param {string[]} args */
function nodeGyp(...args) {
  const { status, error } = spawnSync('node-gyp', [...args, '--loglevel=error'], {
    stdio: ['ignore', 2, 2],
    env: { ...process.env, MAKEFLAGS: '--silent --no-print-directory' },
  })
  if (status === 0) return
  console.error(
    error ? 'Run this through npm: npm run build' : 'The addon did not build; the cause is above.',
  )
  process.exit(1)
}

const missing = [process.env.CXX ?? 'g++', 'make', 'python3'].filter((tool) => !succeeds(`${tool} --version`))
if (missing.length > 0) {
  console.error(
    `hcomd builds a C++20 addon and cannot find: ${missing.join(', ')}.\n` +
      'Install the tools (Debian, Ubuntu: apt-get install g++ make python3), then run this again.',
  )
  process.exit(1)
}

// Configuring takes seconds, so it is repeated only when what it depends on has changed.
const stamp = 'build/configured-for.json'
const inputs = JSON.stringify([
  process.version,
  process.cwd(),
  succeeds('pkg-config --exists ucx'),
  readFileSync('binding.gyp', 'utf8'),
  readdirSync('native', { recursive: true }).sort(),
])
if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== inputs) {
  console.error('Building the hcomd addon; the first time takes about a minute.')
  nodeGyp('configure')
  writeFileSync(stamp, inputs)
}
nodeGyp('build', '--jobs=max')
