// What native/links/leases.cc does, by a simulated clock.
const HELD_SHARE = 0.9

export class Leases {
  constructor(process, size, leaseMs) {
    Object.assign(this, { process, leaseMs })
    const never = -Infinity
    const times = { grantedUntil: never, formerUntil: never, heldUntil: never, seen: never }
    this.peers = Array.from({ length: size }, () => ({ era: process.world.random(), ...times }))
  }

  get isOutnumbered() {
    const { clock } = this.process
    const heard = this.peers.filter(({ grantedUntil }) => grantedUntil - clock > this.leaseMs / 2)
    return 2 * (heard.length + 1) < this.peers.length
  }

  beginEra(rank) {
    const peer = this.peers[rank]
    Object.assign(peer, {
      era: this.process.world.random(),
      formerUntil: peer.grantedUntil,
      granted: undefined,
    })
  }

  /** For a new session. */
  meet(rank) {
    this.beginEra(rank)
    this.peers[rank].seen = -Infinity
  }

  noteFor(rank) {
    const { granted, era } = this.peers[rank]
    return { askedAt: this.process.clock, granted, era }
  }

  take(rank, { askedAt, granted, era }) {
    const peer = this.peers[rank]
    if (askedAt <= peer.seen) return
    peer.granted = peer.seen = askedAt
    peer.grantedUntil = this.process.clock + this.leaseMs
    if (granted === undefined) return
    peer.heldEra = era
    peer.heldUntil = granted + HELD_SHARE * this.leaseMs
  }

  grantedMs({ rank, era }) {
    const peer = this.peers[rank]
    return (peer.era === era ? peer.grantedUntil : peer.formerUntil) - this.process.clock
  }

  heldMs({ rank, era }) {
    const peer = this.peers[rank]
    return peer.heldEra === era ? peer.heldUntil - this.process.clock : 0
  }
}
