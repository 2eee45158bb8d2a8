// One simulated run: clients and faults, then calm, in which every shard must become whole again.
import { violationIn } from './checker.js'
import { Cluster } from './cluster.js'
import { World } from './world.js'

const STORM_MS = 9000
const HEALING_MS = 30_000
const KEYS = ['a', 'b']

const faults = {
  crash(cluster, machine, ms) {
    cluster.crash(machine)
    cluster.world.after(ms, () => cluster.start(machine))
  },
  /** Only while a copy of each shard is left in sync elsewhere. */
  wipe(cluster, machine, ms) {
    const isKeptElsewhere = ({ record }, shard) =>
      record.inSync.some(
        ({ rank, incarnation }) =>
          rank !== machine.rank && cluster.machines[rank].disks[shard]?.incarnation === incarnation,
      )
    if (cluster.hasWiped || !cluster.etcd.stored.every(isKeptElsewhere)) return
    faults.crash(cluster, machine, ms)
    machine.disks = machine.disks.map(() => undefined)
    cluster.hasWiped = true
  },
  stop(cluster, machine, ms) {
    const { process } = machine
    if (!process) return
    process.leaving = true
    cluster.changes++
    process.after(cluster.world.below(300), () => faults.crash(cluster, machine, ms))
  },
  pause({ world }, { process }, ms) {
    if (process) process.pausedUntil = world.now + ms
  },
  /** From any of the others and etcd, either way or both. */
  partition({ world, machines }, { rank }, ms) {
    const others = [-1, ...machines.keys()].filter((other) => world.chance(other < 0 ? 0.3 : 0.8))
    const cuts = others
      .flatMap((other) => [`${rank} ${other}`, `${other} ${rank}`])
      .filter(() => world.chance(0.9))
    for (const cut of cuts) world.cuts.add(cut)
    world.after(ms, () => cuts.forEach((cut) => world.cuts.delete(cut)))
  },
  reconnect({ world, machines }, { process }) {
    process?.run(() => process.part(world.pick(machines).rank, false))
  },
  fillDisk({ world }, machine, ms) {
    machine.diskIsFull = true
    world.after(ms / 4, () => (machine.diskIsFull = false))
  },
  patch(cluster) {
    const { world, minCopies, machines } = cluster
    cluster.replicas = minCopies + Math.floor(world.below(machines.length - minCopies + 1))
    cluster.changes++
  },
}

/** It asks whichever rank some rank takes for the primary, as a lookup through that rank would. */
function startClient(cluster, name, histories, isOver) {
  const { world, machines } = cluster
  const home = world.pick(machines)
  let count = 0
  let write

  function ask(shard, work, then) {
    const via = world.chance(0.8) ? home : world.pick(machines)
    const process = machines[via.process?.copies[shard]?.replica.revised.record.primary]?.process
    let answered = false
    const once = (result) => answered || ((answered = true), then(result))
    const reply = (result) => world.after(world.delay(), () => once(result))
    if (!process?.copies[shard]) return reply('none')
    process.after(world.delay(), () => work(process.copies[shard], reply))
    world.after(600, () => once('unknown'))
  }

  function next() {
    if (isOver()) return
    const again = () => world.after(world.below(world.pick([20, 300])), next)
    const [shard, key] = write
      ? [write.shard, write.key]
      : [Math.floor(world.below(histories.length)), world.pick(KEYS)]
    const start = world.now
    if (!write && world.chance(0.6)) {
      const read = (copy, reply) => reply(copy.isServing ? (copy.rows[key] ?? []) : 'none')
      return ask(shard, read, (row) => {
        if (Array.isArray(row)) histories[shard][key].push({ start, end: world.now, row })
        again()
      })
    }
    if (!write)
      histories[shard][key].push((write = { id: `${name}${count++}`, shard, key, start, outcome: 'none' }))
    const [sent, before] = [write, write.outcome]
    sent.outcome = 'unknown'
    ask(
      shard,
      (copy, reply) => copy.write(sent, reply),
      (outcome) => {
        sent.outcome = outcome === 'none' ? before : outcome
        if (outcome === 'landed') sent.end = world.now
        // Mostly it is sent again, under its key.
        if (outcome === 'landed' || world.chance(0.15)) write = undefined
        again()
      },
    )
  }
  next()
}

function holdersOf({ machines }, shard, { inSync }) {
  return inSync.map(({ rank }) => machines[rank].process?.copies[shard])
}

function isWhole(cluster, shard) {
  const { record } = cluster.etcd.stored[shard]
  const wanted = cluster.wantedOf(shard)
  if (record.primary !== wanted[0] || record.inSync.length !== wanted.length) return false
  const primary = cluster.machines[record.primary].process?.copies[shard]
  const isLevel = (copy) =>
    copy?.replica.isInSync && copy.replica.log.applied.seq === primary.replica.log.applied.seq
  return primary?.isServing && primary.replica.takesWrites && holdersOf(cluster, shard, record).every(isLevel)
}

/** A swap that was on its way as a disk was wiped can leave only that copy in sync. */
function isLost({ etcd, machines }, shard) {
  const { inSync } = etcd.stored[shard].record
  return inSync.every(({ rank, incarnation }) => machines[rank].disks[shard]?.incarnation !== incarnation)
}

/** Gives `violation`, if there is one, and some counts. */
export function simulate(seed, protocol, options = {}) {
  const world = new World(seed)
  const size = world.pick([2, 3, 3, 3, 4])
  const replicas = world.pick([2, Math.min(3, size)])
  const shape = { size, replicas, shards: world.pick([1, 2]), minCopies: world.pick([1, 1, 2]) }
  const cluster = new Cluster(world, protocol, { ...shape, ...options })
  const histories = cluster.etcd.stored.map(() => Object.fromEntries(KEYS.map((key) => [key, []])))
  const isOver = () => world.now > STORM_MS
  for (const name of 'xyz') startClient(cluster, name, histories, isOver)
  const kinds = Object.values(faults).filter(() => world.chance(0.6))
  const gapMs = world.pick([600, 2500])
  for (let at = world.below(1000); at < STORM_MS && kinds.length > 0; at += world.below(gapMs))
    world.after(at, () =>
      world.pick(kinds)(cluster, world.pick(cluster.machines), world.below(world.pick([300, 3500]))),
    )

  world.run(STORM_MS)
  world.calm()
  const isHealed = () =>
    histories.every((_, shard) => (cluster.hasWiped && isLost(cluster, shard)) || isWhole(cluster, shard))
  // What is still on its way must not come after the last read.
  world.run(2600)
  let healed = isHealed()
  for (let ms = 0; !healed && ms < HEALING_MS; ms += 200) healed = (world.run(200), isHealed())
  const all = histories.flatMap((history) => Object.values(history).flat())
  const result = {
    reads: all.filter(({ row }) => row).length,
    writes: all.filter(({ outcome }) => outcome === 'landed').length,
    terms: cluster.etcd.stored.reduce((sum, { record }) => sum + record.term - 1, 0),
    lostShards: histories.filter((_, shard) => isLost(cluster, shard)).length,
  }
  for (const [shard, history] of histories.entries()) {
    const { record } = cluster.etcd.stored[shard]
    for (const copy of isWhole(cluster, shard) ? holdersOf(cluster, shard, record) : []) {
      const violation = KEYS.map((key) => violationIn(history[key], copy.rows[key] ?? [])).find(Boolean)
      if (violation) return { ...result, violation }
    }
  }
  return healed
    ? result
    : { ...result, stuck: true, violation: `it did not heal: ${JSON.stringify(cluster.etcd.stored)}` }
}
