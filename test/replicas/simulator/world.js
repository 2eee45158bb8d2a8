// Simulated time, a network and an etcd. A seed decides everything.
import { seeded } from '../../faults/numbers.js'

export class World {
  now = 0
  /** Chances and delays. `calm` takes them away. */
  weather
  /** Directed, as "from to". The rank -1 is etcd. */
  cuts = new Set()
  #heap = []
  #count = 0

  constructor(seed) {
    const whole = seeded(Math.imul(seed, 0x9e3779b1))
    this.random = () => whole(2 ** 31) / 2 ** 31
    this.weather = {
      loss: this.pick([0, 0, 0.02, 0.15]),
      late: this.pick([0, 0.01, 0.05]),
      etcdLoss: this.pick([0, 0.1, 0.4]),
    }
  }

  calm() {
    this.weather = { loss: 0, late: 0, etcdLoss: 0 }
    this.cuts.clear()
  }

  below = (most) => this.random() * most
  chance = (share) => this.random() < share
  pick = (items) => items[Math.floor(this.below(items.length))]

  /** Mostly a few milliseconds, and now and then longer than a lease. */
  delay() {
    return this.chance(this.weather.late) ? this.below(this.pick([200, 2500])) : 0.1 + this.below(4)
  }

  carry(from, to, arrive, loss = this.weather.loss) {
    if (!this.cuts.has(`${from} ${to}`) && !this.chance(loss)) this.after(this.delay(), arrive)
  }

  after(ms, run) {
    const heap = this.#heap
    const item = { at: this.now + ms, order: this.#count++, run }
    let at = heap.length
    for (; at > 0 && isBefore(item, heap[(at - 1) >> 1]); at = (at - 1) >> 1) heap[at] = heap[(at - 1) >> 1]
    heap[at] = item
  }

  /** Until `done`, but for at most `ms`. */
  run(ms, done = () => false) {
    const end = this.now + ms
    while (this.#heap[0]?.at <= end) {
      const item = this.#takeFirst()
      this.now = item.at
      item.run()
      if (done()) return true
    }
    this.now = end
    return false
  }

  #takeFirst() {
    const heap = this.#heap
    const [first, last] = [heap[0], heap.pop()]
    let at = 0
    for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1], heap[child])) child++
      if (!isBefore(heap[child], last)) break
      heap[at] = heap[child]
    }
    if (heap.length > 0) heap[at] = last
    return first
  }
}

function isBefore(a, b) {
  return a.at < b.at || (a.at === b.at && a.order < b.order)
}

const ETCD = -1
const TIMEOUT_MS = 500

export class Etcd {
  #revision = 1

  constructor(world, records) {
    this.world = world
    this.stored = records.map((record) => ({ record, revision: 1 }))
  }

  /** `answer` is called once, with nothing if the time runs out. A swap may land even after that. */
  call(rank, shard, swap, answer) {
    const { world } = this
    let answered = false
    const once = (revised) => answered || ((answered = true), answer(revised))
    const arrive = () => {
      if (swap?.revision === this.stored[shard].revision)
        this.stored[shard] = { record: swap.record, revision: ++this.#revision }
      const revised = this.stored[shard]
      world.carry(ETCD, rank, () => once(revised), world.weather.etcdLoss)
    }
    world.carry(rank, ETCD, arrive, world.weather.etcdLoss / 2)
    world.after(TIMEOUT_MS, once)
  }
}
