// A data folder whose power can be cut. A process that runs with `disk.env` writes to it through shim.cc.
import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import fs from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { ROOT, tempDir } from '../support/processes.js'
import { KEEP_ALL, imageOf } from './image.js'

/** In the order of plan.h. */
const ACTIONS = [undefined, 'stop', 'EIO', 'ENOSPC', 'hang', 'skip']

function builtShim() {
  const sources = ['shim.cc', 'plan.h'].map((name) => join(ROOT, 'test/power', name))
  const hash = createHash('sha256')
  for (const source of sources) hash.update(fs.readFileSync(source))
  const library = join(ROOT, 'build', `power-${hash.digest('hex').slice(0, 12)}.so`)
  if (fs.existsSync(library)) return library
  const draft = `${library}.${process.pid}`
  const flags = ['-std=c++20', '-shared', '-fPIC', '-pthread', '-Wall', '-Wextra']
  execFileSync(process.env.CXX ?? 'g++', [...flags, sources[0], '-o', draft], { stdio: 'inherit' })
  fs.renameSync(draft, library)
  return library
}

/** Without the last record, if a kill cut it short. */
function* recordsIn(trace) {
  for (let at = 0, end; (end = trace.indexOf('\n', at)) >= 0;) {
    const [kind, inode, number, length, path] = trace.toString('utf8', at, end).split('\t')
    at = end + 1 + Number(length)
    if (at <= trace.length)
      yield { kind, inode, number: Number(number), path, data: trace.subarray(end + 1, at) }
  }
}

function readNode(path) {
  if (!fs.statSync(path).isDirectory()) return { bytes: fs.readFileSync(path) }
  return { entries: new Map(fs.readdirSync(path).map((name) => [name, readNode(join(path, name))])) }
}

function requireSame(image, real, path) {
  const names = ({ entries }) => [...entries.keys()].sort().join('/')
  const same = image.entries
    ? names(image) === names(real)
    : image.node.mapped || image.bytes.equals(real.bytes)
  if (!same) throw new Error(`${path} was changed by a call that the shim does not see`)
  for (const [name, child] of image.entries ?? [])
    requireSame(child, real.entries.get(name), join(path, name))
}

export class Disk {
  #files = fs.realpathSync(tempDir())
  #trace = join(this.#files, 'trace')
  #plan = join(this.#files, 'plan')
  #plans = 0
  /** As of the last cut, and what has happened since. */
  #root
  #changes
  #nodesByInode

  path = join(this.#files, 'data')
  /** The calls of the processes that have ended since `format`, a line each, to explain a failure. */
  history = []
  env = {
    LD_PRELOAD: builtShim(),
    POWER_ROOT: this.path,
    POWER_TRACE: this.#trace,
    POWER_PLAN: this.#plan,
    // Calls through io_uring would pass libc by.
    UV_USE_IO_URING: '0',
  }

  constructor() {
    this.format()
  }

  /** Leaves only copies of the folders given, synced, and no faults. */
  format(...folders) {
    this.#startFrom({ entries: new Map(folders.map((folder) => [basename(folder), readNode(folder)])) })
    this.inject()
    this.history = []
  }

  /**
   * Replaces the faults, also of a running process. Each is an `action` (`stop`, a SIGKILL; `EIO`; `ENOSPC`;
   * `hang`; `skip`, of a sync) at the `nth` call from now that matches `at`, or at the call `later` calls after
   * that one. `at` is a POSIX pattern for "KIND PATH"; the kinds are create, write, truncate, sync, syncdir,
   * rename, unlink, mkdir and rmdir. `lasting` repeats it at each match from then on, `shortWrite` lets half of
   * a write through first, and with `statfsAgrees` the disk then shows no free space.
   */
  inject(...faults) {
    const lines = faults.map(
      ({ action, at = '.', nth = 1, later = 0, lasting, shortWrite, statfsAgrees }) => {
        const flags = [lasting, shortWrite, statfsAgrees].map((flag) => (flag ? 1 : 0))
        return [ACTIONS.indexOf(action), nth, later, ...flags, at].join(' ')
      },
    )
    fs.writeFileSync(`${this.#plan}.tmp`, [++this.#plans, ...lines, ''].join('\n'))
    fs.renameSync(`${this.#plan}.tmp`, this.#plan)
  }

  /** Those since the last `crash` or `cut`, each as {call: "KIND PATH", action}. */
  calls() {
    return [...recordsIn(fs.readFileSync(this.#trace))]
      .filter(({ kind }) => kind === 'call')
      .map(({ data, path, number }) => ({ call: `${data} ${path}`, action: ACTIONS[number] }))
  }

  /** After the process has ended with the power on. What it left unsynced stays so, for a later cut to drop. */
  crash() {
    this.#readTrace('killed')
    this.#lay(imageOf(this.#root, this.#changes, KEEP_ALL))
  }

  /** After the process has ended: leaves what was synced, and of the rest what `chooser` keeps. */
  cut(chooser) {
    this.#readTrace('power cut')
    const nodeOf = ({ bytes, entries }) =>
      entries ? { entries: new Map([...entries].map(([name, child]) => [name, nodeOf(child)])) } : { bytes }
    this.#startFrom(nodeOf(imageOf(this.#root, this.#changes, chooser)))
  }

  #startFrom(root) {
    this.#root = root
    this.#changes = []
    this.#lay(imageOf(root, [], KEEP_ALL))
  }

  #lay(rootImage) {
    fs.rmSync(this.path, { recursive: true, force: true })
    fs.writeFileSync(this.#trace, '')
    this.#nodesByInode = new Map()
    const lay = ({ node, bytes, entries }, path) => {
      if (entries) fs.mkdirSync(path)
      else fs.writeFileSync(path, bytes)
      this.#nodesByInode.set(String(fs.statSync(path, { bigint: true }).ino), node)
      if (entries) node.current = new Map([...entries].map(([name, child]) => [name, child.node]))
      for (const [name, child] of entries ?? []) lay(child, join(path, name))
    }
    lay(rootImage, this.path)
  }

  #placeOf(path) {
    const folders = dirname(path) === '.' ? [] : dirname(path).split('/')
    return {
      folder: folders.reduce((node, name) => node.current.get(name), this.#root),
      name: basename(path),
    }
  }

  #move(node, fromPath, toPath) {
    const [from, to] = [fromPath, toPath].map((path) => path && this.#placeOf(path))
    from?.folder.current.delete(from.name)
    to?.folder.current.set(to.name, node)
    if (from) (node.formerPlaces ??= []).push(from)
    this.#changes.push({ node, from, to })
  }

  #readTrace(end) {
    this.history.push(
      ...this.calls().map(({ call, action }) => (action ? `${call}: ${action}` : call)),
      `-- ${end}`,
    )
    const covered = new Map()
    let stopped = false
    for (const { kind, inode, number, path, data } of recordsIn(fs.readFileSync(this.#trace))) {
      if (kind === 'create') this.#nodesByInode.set(inode, { bytes: Buffer.alloc(0) })
      if (kind === 'mkdir') this.#nodesByInode.set(inode, { entries: new Map(), current: new Map() })
      const node = this.#nodesByInode.get(inode)
      if (kind === 'call') stopped = ACTIONS[number] === 'stop'
      else if (!node) throw new Error(`${path} was made by a call that the shim does not see`)
      else if (kind === 'create' || kind === 'mkdir') this.#move(node, undefined, path)
      else if (kind === 'unlink' || kind === 'rmdir') this.#move(node, path)
      else if (kind === 'rename') this.#move(node, path, String(data))
      else if (kind === 'mapped') node.mapped = true
      else if (kind === 'syncFailed') this.#abandonWrites(node)
      else if (kind === 'syncBegan') covered.set(number, this.#unsyncedOf(node))
      else if (kind === 'syncEnded') for (const change of covered.get(number)) change.synced = true
      else this.#changes.push({ kind, node, number, data, synced: kind === 'writeThrough' })
    }
    // Only a stop by the shim is sure to fall between calls.
    if (stopped) requireSame(imageOf(this.#root, this.#changes, KEEP_ALL), readNode(this.path), this.path)
  }

  /** As Linux does after a failed sync: they can still be read, but no later sync covers them. */
  #abandonWrites(node) {
    for (const change of this.#unsyncedOf(node)) change.abandoned = change.kind === 'write'
  }

  /** A file's sync covers its bytes and not its name; a folder's covers the names in it. */
  #unsyncedOf(target) {
    return this.#changes.filter(
      ({ synced, abandoned, kind, node, from, to }) =>
        !synced && !abandoned && (kind ? node === target : from?.folder === target || to?.folder === target),
    )
  }
}
