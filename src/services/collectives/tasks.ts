// A member's task in a collective or transfer: finds its memory, stages its tensors, and hands it to an engine.
import type { GroupOptions } from '../../../schemas/groups.js'
import type { Extent, Operation } from '../../base/addon/operations.js'
import type { Hold } from '../../base/budget.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import type { EngineName } from '../../contract/collectives.js'
import { HcomdError } from '../../contract/errors.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import type { TaskContext, Run, Usage } from '../../base/jobs/task.js'
import type { RegionPart } from '../regions/part.js'
import type { Regions } from '../regions/regions.js'
import type { BlockPool } from './block-pool.js'
import type { Work } from './engine.js'
import type { Engines } from './engines.js'
import { RegionRun } from './region-writes.js'

export const TASK = 'operations'
/** For `heldBytes`: a transfer's item, a range or a fused tensor, and a value of an inline tensor. */
export const ITEM_BYTES = 500
export const VALUE_BYTES = 24

/**
 * Where a member's tensors are. `regions` are ids, by an extent's memory. The other forms use one block from the
 * pool: `inline` has its input in the job's payload, `ticket` names a client's join, `blank` has no data.
 */
export type Home = { regions: string[] } | { ticket: string } | 'inline' | 'blank'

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
  input: Uint8Array
  output?: Buffer
  /** Counts the output. */
  hold: Hold
}

function stagedBytesOf({ operations, home }: TaskSpec): number {
  if (typeof home === 'object' && 'regions' in home) return 0
  const endOf = (extent?: Extent): number => (extent ? extent[1] + extent[2] : 0)
  return Math.max(endOf(operations[0]!.input), endOf(operations[0]!.output))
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
      const memories = this.#regionsOf(spec)?.map(() => undefined) ?? [undefined]
      const usage = engines.get(spec.engine).plan({ memories, ...spec })
      return { ...usage, fits: stagedBytesOf(spec) + (usage.scratchBytes ?? 0) <= pool.availableBytes }
    })
  }

  #regionsOf({ home, operations }: TaskSpec): (RegionPart | undefined)[] | undefined {
    if (typeof home !== 'object' || !('regions' in home)) return undefined
    const used = memoriesUsedBy(operations)
    return home.regions.map((id, memory) => (used.has(memory) ? this.regions.partOf(id) : undefined))
  }

  async #prepare(spec: TaskSpec, { payload, number, timeoutMs, coordinator }: TaskContext): Promise<Run> {
    const prepare = (memories: Work['memories']): Run | Promise<Run> =>
      this.engines.get(spec.engine).prepare({ memories, ...spec }, { number, timeoutMs })
    const parts = this.#regionsOf(spec)
    if (!parts) return stagedBytesOf(spec) === 0 ? prepare([]) : this.#stage(spec, payload, prepare)
    const run = await prepare(parts.map((part) => part?.memory))
    return new RegionRun(run, parts, spec.operations, coordinator)
  }

  async #stage(
    spec: TaskSpec,
    payload: Uint8Array | undefined,
    prepare: (memories: Work['memories']) => Run | Promise<Run>,
  ): Promise<Run> {
    const { home } = spec
    const { op, input, output } = spec.operations[0]!
    const ticket = typeof home === 'object' && 'ticket' in home ? this.#ticket(home.ticket) : undefined
    const data = ticket?.input ?? payload
    if (output) ticket?.hold.add(output[2])
    const block = await this.pool.take(stagedBytesOf(spec))
    let run: Run
    try {
      if (input && data) await block.write(input[1], data.subarray(0, input[2]))
      // Displacements may leave gaps, which must not show an earlier job's bytes.
      if (output && op === 'alltoallv') await block.write(output[1], Buffer.alloc(output[2]))
      run = await prepare([block])
    } catch (error) {
      this.pool.give(block)
      throw error
    }
    return {
      start: async () => {
        const result = await run.start()
        if (!output || home === 'blank') return result
        const bytes = await block.read(output[1], output[2])
        if (!ticket) return { ...result, payload: bytes }
        ticket.output = bytes
        return result
      },
      doneBytes: () => run.doneBytes(),
      cancel: () => run.cancel(),
      close: () => {
        void run.close()
        this.pool.give(block)
      },
    }
  }

  #ticket(id: string): Ticket {
    const ticket = this.tickets.get(id)
    if (ticket) return ticket
    throw new HcomdError('CANCELLED', 'a member gave up its join as the job began')
  }
}
