// Simulated machines, each with a disk, a clock that drifts, and at times a process.
import { SimulatedCopy, emptyDisk } from './copy.js'
import { Leases } from './leases.js'
import { Etcd } from './world.js'

const TICK_MS = 80
const REREAD_MS = 1500

class Process {
  /** By shard, once etcd has answered. */
  copies = []
  /** By rank: one object that both ends share. */
  sessions = []
  unsynced = new Set()
  pausedUntil = 0
  leaving = false

  constructor(cluster, machine) {
    Object.assign(this, { cluster, machine, rank: machine.rank, world: cluster.world })
    this.leases = new Leases(this, cluster.machines.length, cluster.protocol.timing.leaseMs)
  }

  get clock() {
    return this.world.now * this.machine.clockRate
  }

  surroundingsOf(shard) {
    const { rank, leases, cluster } = this
    return {
      rank,
      minCopies: cluster.minCopies,
      get wanted() {
        return cluster.wantedOf(shard)
      },
      get isOutnumbered() {
        return leases.isOutnumbered
      },
      isLeaving: (other) => cluster.machines[other].process?.leaving === true,
      eraFor: (other) => leases.peers[other].era,
      grantedMs: (lease) => leases.grantedMs(lease),
      heldMs: (lease) => leases.heldMs(lease),
    }
  }

  start() {
    this.#every(TICK_MS, () => this.#tick())
    this.#every(REREAD_MS, () => this.machine.disks.forEach((_, shard) => this.#read(shard)))
  }

  /** Never in a process that has ended, and not while it is paused. */
  run(work) {
    if (this.machine.process !== this) return
    if (this.world.now >= this.pausedUntil) work()
    else this.world.after(this.pausedUntil - this.world.now + this.world.below(20), () => this.run(work))
  }

  after(ms, work) {
    this.world.after(ms, () => this.run(work))
  }

  send(to, deliver) {
    const session = this.sessions[to]
    if (!session) return
    const peer = session[to]
    this.world.carry(this.rank, to, () =>
      peer.run(() => peer.sessions[this.rank] === session && deliver(peer)),
    )
  }

  askEtcd(shard, swap, answer) {
    this.cluster.etcd.call(this.rank, shard, swap, (revised) => this.run(() => answer(revised)))
  }

  part(rank, ended) {
    if (!this.sessions[rank]) return
    this.sessions[rank] = undefined
    this.leases.meet(rank)
    for (const copy of this.copies) copy?.step({ type: 'lost', rank, ended })
  }

  #every(ms, work) {
    const again = () => (work(), this.after(ms * (0.75 + this.world.below(0.5)), again))
    again()
  }

  #read(shard) {
    this.askEtcd(shard, undefined, (revised) => {
      if (revised)
        (this.copies[shard] ??= new SimulatedCopy(this, shard, revised)).step({ type: 'record', revised })
    })
  }

  /** As the server does, it ticks a copy only when it asked for that, or the surroundings have changed. */
  #tick() {
    const { leases, cluster } = this
    for (const { rank, process: peer } of cluster.machines) {
      if (rank === this.rank) continue
      if (peer && rank < this.rank && !this.#isInSessionWith(peer)) this.#meet(peer)
      const note = leases.noteFor(rank)
      this.send(rank, (other) => other.leases.take(this.rank, note))
    }
    const view = leases.peers.reduce(
      (sum, { era, heldEra = 0, heldUntil }) => sum + era + heldEra * (heldUntil > this.clock ? 2 : 3),
      cluster.changes + (leases.isOutnumbered ? 0.5 : 0),
    )
    for (const copy of this.copies)
      if (copy && (view !== this.view || copy.replica.wakeAt <= this.clock)) copy.step({ type: 'tick' })
    this.view = view
  }

  #isInSessionWith(peer) {
    return this.sessions[peer.rank] && this.sessions[peer.rank] === peer.sessions[this.rank]
  }

  #meet(peer) {
    const { cuts, now } = this.world
    if (
      peer.pausedUntil > now ||
      cuts.has(`${this.rank} ${peer.rank}`) ||
      cuts.has(`${peer.rank} ${this.rank}`)
    )
      return
    const session = { [this.rank]: this, [peer.rank]: peer }
    for (const [one, other] of [
      [this, peer],
      [peer, this],
    ]) {
      one.part(other.rank, false)
      one.sessions[other.rank] = session
    }
  }
}

export class Cluster {
  /** Counts changes of `replicas` and of who is leaving. */
  changes = 0

  constructor(world, protocol, { size, shards, replicas, minCopies, countsUncommittedKeys }) {
    Object.assign(this, { world, protocol, replicas, minCopies, countsUncommittedKeys })
    const numbers = (length) => [...Array(length).keys()]
    this.machines = numbers(size).map((rank) => ({ rank, clockRate: 0.96 + world.below(0.08) }))
    for (const machine of this.machines)
      machine.disks = numbers(shards).map((shard) =>
        this.wantedOf(shard).includes(machine.rank) ? emptyDisk('first') : undefined,
      )
    const inSyncOf = (shard) => this.wantedOf(shard).map((rank) => ({ rank, incarnation: 'first' }))
    const records = numbers(shards).map((shard) => ({
      term: 1,
      since: 0,
      primary: shard,
      inSync: inSyncOf(shard),
      mostInSync: replicas,
    }))
    this.etcd = new Etcd(world, records)
    for (const machine of this.machines) this.start(machine)
  }

  wantedOf(shard) {
    return Array.from({ length: this.replicas }, (_, copy) => (shard + copy) % this.machines.length)
  }

  start(machine) {
    if (machine.process) return
    machine.process = new Process(this, machine)
    machine.process.start()
    this.changes++
  }

  /** Peers on its server have the kernel's word, others may see the connection close, and the rest hear nothing. */
  crash(machine) {
    const { world } = this
    const { process, rank } = machine
    if (!process) return
    machine.process = undefined
    for (const land of process.unsynced) if (world.chance(0.5)) land()
    for (const { process: peer } of this.machines) {
      const session = peer?.sessions[rank]
      if (session?.[rank] !== process || world.chance(0.3)) continue
      peer.after(world.delay(), () => peer.sessions[rank] === session && peer.part(rank, world.chance(0.5)))
    }
  }
}
