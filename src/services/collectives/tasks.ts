// A member's task in a collective or transfer: finds its memory, stages its tensors, and hands it to an engine.
import type { GroupOptions } from '../../../schemas/groups.js'
import type { Operation } from '../../base/addon/operations.js'
import type { Hold } from '../../base/budget.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import type { EngineName } from '../../contract/collectives.js'
import { HcomdError } from '../../contract/errors.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import type { TaskContext, Run, Usage } from '../../base/jobs/task.js'
import { sum } from '../groups/fusion.js'
import type { RegionPart } from '../regions/part.js'
import type { Regions } from '../regions/regions.js'
import { type BlockPool, Loan } from './block-pool.js'
import type { Work } from './engine.js'
import type { Engines } from './engines.js'
import { gaveUp, RegionRun } from './region-writes.js'

export const TASK = 'operations'
/** For `heldBytes`: a transfer's item, a range or a fused tensor, and a value of an inline tensor. */
export const ITEM_BYTES = 500
export const VALUE_BYTES = 24

/**
 * Where a member's tensors are. `regions` are ids, by an extent's memory. The other forms use blocks from the
 * pool: `inline` has its input in the job's payload, and `blank` has no data. `ticket` names a client's join.
 */
export type Home = { regions?: string[]; ticket?: string } | 'inline' | 'blank'

export interface TaskSpec {
  engine: EngineName
  algorithm: string
  options: GroupOptions
  checkFinite: boolean
  operations: Operation[]
  home: Home
}

/** A joined client's tensors, on its own rank. */
export interface Ticket {
  input: Uint8Array | Loan
  /** Whoever made the ticket releases it. */
  output?: Loan
  /** Counts the output. */
  hold: Hold
  /** Of a join by place: the parts that its client meant, and the task on them. */
  parts: RegionPart[]
  run?: RegionRun
  /** The client is being answered. */
  ended?: boolean
}

/** By memory. */
function stagedBytesOf({ operations, home }: TaskSpec): number[] {
  if (typeof home === 'object' && home.regions) return []
  const { input, output } = operations[0]!
  return [input?.[2] ?? 0, output?.[0] === 1 ? output[2] : 0]
}

function memoriesUsedBy(operations: Operation[]): Set<number> {
  const used = new Set<number>()
  for (const { input, output, tensors = [], sends = [], receives = [] } of operations) {
    for (const extents of [[input, output], tensors, ...sends, ...receives]) {
      for (const extent of extents) if (extent) used.add(extent[0])
    }
  }
  return used
}

export class Tasks {
  readonly tickets = new Map<string, Ticket>()
  /** What `prepare` would refuse and what the run would use, with nothing allocated. */
  readonly plan: Method<TaskSpec, Partial<Usage> & { fits: boolean }>

  constructor(
    cluster: Cluster,
    jobs: Jobs,
    private readonly regions: Regions,
    private readonly engines: Engines,
    private readonly pool: BlockPool,
  ) {
    jobs.define(TASK, (spec: TaskSpec, context) => this.#prepare(spec, context))
    this.plan = cluster.method('collective.plan', (spec: TaskSpec) => {
      cluster.requireUp(spec.operations[0]!.members)
      const memories = this.#regionsOf(spec)?.map(() => undefined) ?? [undefined, undefined]
      const usage = engines.get(spec.engine).plan({ memories, ...spec })
      return { ...usage, fits: sum(stagedBytesOf(spec)) + (usage.scratchBytes ?? 0) <= pool.availableBytes }
    })
  }

  #regionsOf({ home, operations }: TaskSpec): (RegionPart | undefined)[] | undefined {
    if (typeof home !== 'object' || !home.regions) return undefined
    const used = memoriesUsedBy(operations)
    return home.regions.map((id, memory) => (used.has(memory) ? this.regions.partOf(id) : undefined))
  }

  async #prepare(
    spec: TaskSpec,
    { payload, number, timeoutMs, coordinator, votes }: TaskContext,
  ): Promise<Run> {
    const parts = this.#regionsOf(spec)
    const prepare = (memories: Work['memories']): Run | Promise<Run> =>
      this.engines
        .get(spec.engine)
        .prepare(
          { memories, ...spec },
          { number, timeoutMs, leader: votes ? coordinator : undefined, endsWithEngine: parts !== undefined },
        )
    const ticketId = typeof spec.home === 'object' ? spec.home.ticket : undefined
    const ticket = ticketId === undefined ? undefined : this.#ticket(ticketId)
    if (!parts) return this.#stage(spec, ticket?.input ?? payload, ticket, prepare)
    if (ticket && parts.some((part) => part && !ticket.parts.includes(part)))
      throw new HcomdError('NOT_FOUND', 'a region was dropped while this join was waiting')
    const run = new RegionRun(
      await prepare(parts.map((part) => part?.memory)),
      parts,
      spec.operations,
      coordinator,
    )
    if (!ticket) return run
    // The task of a vote that has failed may finish preparing after the one that took its place.
    if (!votes || !ticket.run) ticket.run = run
    if (ticket.ended) void run.forbid()
    return run
  }

  async #stage(
    spec: TaskSpec,
    data: Uint8Array | Loan | undefined,
    ticket: Ticket | undefined,
    prepare: (memories: Work['memories']) => Run | Promise<Run>,
  ): Promise<Run> {
    const { op, input, output } = spec.operations[0]!
    const loans: (Loan | undefined)[] = []
    const release = (): void => loans.forEach((loan) => loan?.release())
    let run: Run
    try {
      if (output) ticket?.hold.add(output[2])
      if (input) loans[0] = data instanceof Loan ? data.retain() : await this.pool.lend(input[2])
      if (input && data instanceof Uint8Array) await loans[0]!.block.write(0, data.subarray(0, input[2]))
      if (output?.[0] === 1) loans[1] = await this.pool.lend(output[2])
      // Displacements may leave gaps, which must not show an earlier job's bytes.
      if (output && op === 'alltoallv') await loans[1]!.block.write(0, Buffer.alloc(output[2]))
      run = await prepare([loans[0]?.block, loans[1]?.block])
    } catch (error) {
      release()
      throw error
    }
    return {
      start: async () => {
        const result = await run.start()
        if (!output || spec.home === 'blank') return result
        const loan = loans[output[0]]!
        if (!ticket) return { ...result, payload: await loan.block.read(0, output[2]) }
        if (!ticket.ended) ticket.output = loan.retain()
        return result
      },
      isVoting: () => run.isVoting?.() ?? false,
      doneBytes: () => run.doneBytes(),
      cancel: () => run.cancel(),
      close: () => {
        void run.close()
        release()
      },
    }
  }

  #ticket(id: string): Ticket {
    const ticket = this.tickets.get(id)
    if (ticket) return ticket
    throw gaveUp()
  }
}
