// Runs jobs on the CPU, over the shm and ucx links.
import { HostJob } from '../../base/addon/collectives.js'
import type { Block } from '../../base/addon/memory.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import {
  type Algorithm,
  algorithms,
  opNames,
  reduces,
  reductions,
  transferTypes,
} from '../../contract/collectives.js'
import { dtypeNames, isFloat } from '../../contract/dtypes.js'
import { HcomdError } from '../../contract/errors.js'
import type { Usage } from '../../base/jobs/task.js'
import type { BlockPool } from '../../services/collectives/block-pool.js'
import type { Capabilities, Engine, Proposal, Run, Terms, Work } from '../../services/collectives/engine.js'

/** Below this, the number of steps between servers matters more than the bytes in them. */
const SMALL_BYTES = 256 * 1024
/** A longer job would hardly gain by a vote, and is known to be running sooner without one. */
const VOTED_BYTES = 16 << 20
/** Lane::kWindow: the most shares that two-level can put on one delegate. */
const MOST_SHARES = 64

const floats = dtypeNames.filter(isFloat)
const reduce = Object.fromEntries(
  reductions.map((name) => [name, name === 'avg' || name === 'adasum' ? floats : dtypeNames]),
)

const capabilities: Capabilities = {
  ops: Object.fromEntries(
    [...opNames, ...transferTypes].map((op) => [
      op,
      { dtypes: dtypeNames, reduce: reduces(op) ? reduce : undefined },
    ]),
  ),
  locations: ['host'],
  algorithms: [...algorithms],
}

/** `crowds` has the number of members on each server. */
function candidatesFor({ op, reduction, members }: Proposal, crowds: number[]): Algorithm[] {
  if (reduction === 'adasum') return ['direct']
  const phased: Algorithm[] = ['direct', 'ring', 'halving-doubling']
  if (crowds.every((crowd) => crowd === 1 || crowd * MOST_SHARES >= members.length)) phased.push('two-level')
  if (reduces(op)) return phased
  return op === 'broadcast' || op === 'allgather' || op === 'allgatherv'
    ? [...phased, 'pairwise']
    : ['pairwise']
}

function preferredFor({ op, members, bytes, options }: Proposal, crowds: number[]): Algorithm[] {
  if (!reduces(op) && (crowds.length === 1 || members.length === 2)) return ['pairwise']
  // Direct folds in group order, so its bits depend on neither the size, the fusion nor the servers.
  if (crowds.length === 1 || (options.deterministic && reduces(op))) return ['direct']
  const flat = bytes < SMALL_BYTES ? 'halving-doubling' : 'ring'
  return crowds.length < members.length ? ['two-level', flat] : [flat]
}

/** One job runs at a time, so all that are prepared share the largest scratch that any has needed. */
interface Scratch {
  block: Block
  users: number
}

export class HostEngine implements Engine {
  readonly name = 'host'
  readonly capabilities: Capabilities = capabilities
  #scratch: Scratch | undefined

  constructor(
    private readonly cluster: Cluster,
    private readonly pool: BlockPool,
  ) {}

  choose(proposal: Proposal): Algorithm {
    const crowds: number[] = []
    for (const server of this.#serversOf(proposal.members)) crowds[server] = (crowds[server] ?? 0) + 1
    const candidates = candidatesFor(proposal, crowds)
    const { op, reduction, algorithm, options } = proposal
    if (algorithm && !candidates.includes(algorithm)) {
      const subject = reduction === 'adasum' ? reduction : op
      throw new HcomdError(
        'UNSUPPORTED',
        `${subject} cannot run as ${algorithm} here; use ${candidates.join(' or ')}`,
      )
    }
    const wishes = [algorithm, options.algorithm, ...preferredFor(proposal, crowds)]
    return wishes.find((wish) => wish && candidates.includes(wish)) ?? candidates[0]!
  }

  votes({ members, bytes }: Proposal): boolean {
    return bytes <= VOTED_BYTES && members.every((rank) => this.cluster.linkTo(rank) !== 'ucx')
  }

  plan(work: Work): Usage {
    const job = this.#jobFor(work)
    try {
      return job.plan()
    } finally {
      job.close()
    }
  }

  async prepare(work: Work, terms: Terms): Promise<Run> {
    const job = this.#jobFor(work)
    let scratch: Scratch | undefined
    const close = (): void => {
      job.close()
      if (scratch) this.#return(scratch)
    }
    try {
      const { scratchBytes } = job.plan()
      if (scratchBytes > 0) scratch = await this.#borrow(scratchBytes)
      job.arm(this.cluster.runtime, { checkFinite: work.checkFinite, ...terms }, scratch?.block)
    } catch (error) {
      close()
      throw error
    }
    return {
      start: () => job.run(),
      isVoting: () => terms.leader !== undefined && !job.began(),
      doneBytes: () => job.doneBytes(),
      cancel: () => job.cancel(),
      close,
    }
  }

  #jobFor(work: Work): HostJob {
    return new HostJob(work, this.#serversOf(work.operations[0]!.members), work.algorithm as Algorithm)
  }

  /** Numbered from 0 in order of appearance, which every member does alike. */
  #serversOf(members: readonly number[]): number[] {
    const ids = members.map((rank) => this.cluster.serverIdOf(rank))
    const distinct = [...new Set(ids)]
    return ids.map((id) => distinct.indexOf(id))
  }

  async #borrow(bytes: number): Promise<Scratch> {
    if (!this.#scratch || this.#scratch.block.bytes < bytes) {
      this.#scratch = { block: await this.pool.take(bytes), users: 0 }
    }
    this.#scratch.users++
    return this.#scratch
  }

  #return(scratch: Scratch): void {
    if (--scratch.users > 0) return
    if (this.#scratch === scratch) this.#scratch = undefined
    this.pool.give(scratch.block)
  }
}
