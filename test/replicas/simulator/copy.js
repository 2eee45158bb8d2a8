// One process's copy of one shard: it carries out the protocol's effects on a simulated disk.
// A row is the list of the writes that were added to it, and an entry has the row that results.

export function emptyDisk(incarnation) {
  return { incarnation, base: { term: 1, seq: 0, rows: {}, keys: new Set() }, entries: [] }
}

/** As at a real start: of two entries with one number the later term's stands, and the last is in doubt. */
function historyOf({ entries }) {
  const sorted = entries.toSorted((a, b) => a.seq - b.seq || a.term - b.term)
  return sorted.filter(({ seq }, at) => seq !== sorted[at + 1]?.seq)
}

export class SimulatedCopy {
  /** Writes that wait for their turn, and the one that has it. */
  #queue = []
  #proposed

  constructor(process, shard, revised) {
    Object.assign(this, { process, shard, world: process.world })
    const { Replica } = process.cluster.protocol
    const log = this.#restore()
    this.replica = new Replica(process.surroundingsOf(shard), {
      revised,
      log,
      isNew: false,
      now: process.clock,
    })
  }

  get disk() {
    return this.process.machine.disks[this.shard]
  }

  get isServing() {
    return this.replica.leases?.every((lease) => this.process.leases.heldMs(lease) > 0) === true
  }

  /** `answer` gets `landed`, `none` or `unknown`. */
  write(write, answer) {
    if (!this.isServing) return answer('none')
    this.#queue.push({ write, answer })
    this.#proposeNext()
  }

  step(event) {
    for (const effect of this.replica.step(event, this.process.clock)) this[effect.type](effect)
    this.#proposeNext()
  }

  send({ to, message }) {
    this.process.send(to, (peer) =>
      peer.copies[this.shard]?.step({ type: 'message', from: this.process.rank, message }),
    )
  }

  read() {
    this.swap({})
  }

  swap({ revised: swap }) {
    const { process, shard } = this
    process.askEtcd(shard, swap, (revised) => {
      for (const { rank } of swap && revised ? process.cluster.machines : [])
        process.send(rank, (peer) => peer.copies[shard]?.step({ type: 'record', revised }))
      this.step({ type: 'answered', revised })
    })
  }

  /** A crash before the sync may lose the entry or keep it. */
  log({ entry }) {
    const { process, world, disk } = this
    const ok = !process.machine.diskIsFull
    const unsynced = () => disk.entries.push(entry)
    if (ok) process.unsynced.add(unsynced)
    process.after(world.delay(), () => {
      if (process.unsynced.delete(unsynced)) unsynced()
      if (ok && process.cluster.countsUncommittedKeys && entry.data) this.keys.add(entry.data.id)
      this.step({ type: 'logged', ok })
    })
  }

  apply({ entry }) {
    this.process.after(this.world.below(1), () => {
      this.#change(entry)
      if (this.world.chance(0.1)) this.#checkpoint(entry)
      this.step({ type: 'applied' })
    })
  }

  revoke({ rank, era }) {
    const { process } = this
    // A grant may slip in first.
    process.after(this.world.below(2), () => {
      if (process.leases.peers[rank].era === era) process.leases.beginEra(rank)
      this.step({ type: 'tick' })
    })
  }

  answer({ acknowledged }) {
    this.#proposed.answer(acknowledged ? 'landed' : 'unknown')
    this.#proposed = undefined
  }

  learn({ from, term }) {
    const { process, shard } = this
    const { log } = this.replica
    let ended = false
    const end = (lesson) => {
      if (ended) return
      ended = true
      this.step({ type: 'learned', ok: Boolean(lesson), log: lesson ? this.#study(lesson) : log })
    }
    process.after(400, () => end())
    process.send(from, (teacher) => {
      const lesson = teacher.copies[shard]?.lessonFor(process.rank, term, log?.applied)
      teacher.send(process.rank, () => end(lesson))
    })
  }

  lessonFor(rank, term, position) {
    if (!this.replica.mayTeach(rank, term)) return undefined
    const { applied } = this.replica.log
    const isPrefix = position?.term >= this.replica.revised.record.since && position.seq <= applied.seq
    if (!isPrefix || position.seq < this.disk.base.seq) return { base: this.#stateAt(applied) }
    return { entries: historyOf(this.disk).filter(({ seq }) => seq > position.seq && seq <= applied.seq) }
  }

  #study({ base, entries }) {
    const { disks } = this.process.machine
    if (base) disks[this.shard] = { incarnation: String(this.world.random()), base, entries: [] }
    if (base) return this.#restore()
    if (entries.length === 0) return this.replica.log
    this.disk.entries.push(...entries)
    for (const entry of entries) this.#change(entry)
    const { term, seq } = entries.at(-1)
    return { incarnation: this.disk.incarnation, applied: { term, seq } }
  }

  #restore() {
    if (!this.disk) return undefined
    const { incarnation, base } = this.disk
    this.rows = { ...base.rows }
    this.keys = new Set(base.keys)
    const history = historyOf(this.disk)
    if (history.some(({ seq }, at) => seq !== base.seq + 1 + at)) throw new Error('a journal has a gap')
    const pending = history.pop()
    for (const entry of history) this.#change(entry)
    if (this.process.cluster.countsUncommittedKeys && pending?.data) this.keys.add(pending.data.id)
    const { term, seq } = history.at(-1) ?? base
    return { incarnation, applied: { term, seq }, pending }
  }

  #change({ data }) {
    if (!data) return
    this.rows[data.key] = data.row
    this.keys.add(data.id)
  }

  #stateAt({ term, seq }) {
    return { term, seq, rows: { ...this.rows }, keys: new Set(this.keys) }
  }

  #checkpoint(entry) {
    this.disk.base = this.#stateAt(entry)
    this.disk.entries = this.disk.entries.filter(({ seq }) => seq > entry.seq)
  }

  #proposeNext() {
    while (!this.#proposed && this.#queue.length > 0) {
      const { write, answer } = this.#queue.shift()
      const { id, key } = write
      if (!this.replica.takesWrites || !this.replica.hasEnoughCopies) answer('none')
      else if (this.keys.has(id)) answer('landed')
      else {
        this.#proposed = { answer }
        this.step({ type: 'propose', data: { id, key, row: [...(this.rows[key] ?? []), id] } })
      }
    }
  }
}
