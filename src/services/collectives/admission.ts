// Checks a collective on the rank that accepts it, and works out each member's task. Jobs and plans share it.
import type { CollectiveRequest, Description } from '../../../schemas/collectives.js'
import type { Operation } from '../../base/addon/operations.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import { DEFAULT_TIMEOUT_MS, reduces } from '../../contract/collectives.js'
import { dtypes } from '../../contract/dtypes.js'
import { invalid, quote } from '../../contract/errors.js'
import { requireWithin } from '../../contract/limits.js'
import type { Tensor } from '../../contract/safetensors.js'
import { segmentsOf, sum } from '../groups/fusion.js'
import type { Group, Groups } from '../groups/groups.js'
import type { TaskRequest } from '../../base/jobs/request.js'
import { encodeValues } from '../../base/jobs/values.js'
import type { Region, Regions } from '../regions/regions.js'
import { checkCollective, type Collective, requirePerMember, sizeFieldOf } from './collective.js'
import type { Engines } from './engines.js'
import { hasInput, type Layout, layoutOf, longest } from './layout.js'
import { layoutOfInputs } from './lengths.js'
import {
  activeMembers,
  fusedExtents,
  fusedOperations,
  operationOf,
  type PlacedSides,
  regionSides,
  stagedSides,
} from './operations.js'
import { type Home, ITEM_BYTES, TASK, type TaskSpec, VALUE_BYTES } from './tasks.js'
import { Places } from './places.js'

/** Staging more than this leaves the event loop, and takes too long to do while holding a slot. */
const QUICK_STAGING_BYTES = 128 * 1024

export interface Admitted extends TaskRequest<TaskSpec> {
  heldBytes: number
  inputBytes: number
  outputBytes: number
}

export interface JoinedTensors {
  ticket: string
  /** Of the input, in elements. */
  length: number
  placed?: PlacedSides
}

/** One member's inline input: JSON values, raw elements from a binary frame, or none. */
type InlineInput = readonly (number | string)[] | Uint8Array | null

interface Draft {
  request: Description
  group: Group
  collective: Collective
}

interface Placement {
  layout: Layout
  /** Those that the job names. */
  regions?: Region[]
  operationsOf: (member: number) => Operation[]
  homeOf: (member: number) => Home
}

function staged({ collective }: Draft, layout: Layout, homeOf: Placement['homeOf']): Placement {
  const operationsOf = (member: number): Operation[] => [
    operationOf(collective, layout, member, stagedSides(collective, layout, member)),
  ]
  return { layout, operationsOf, homeOf }
}

function inputsIn(tensors: ReadonlyMap<string, Tensor>, { members, dtype }: Collective): InlineInput[] {
  const names = members.map((_, member) => `inputs.${member}`)
  const wanted = dtypes[dtype].safetensors
  for (const [name, tensor] of tensors) {
    if (!names.includes(name))
      throw invalid(`unknown tensor ${quote(name)}; this group takes inputs.0 to ${names.at(-1)}`)
    if (tensor.dtype !== wanted)
      throw invalid(`${name} is ${quote(tensor.dtype)}, but dtype ${dtype} needs ${wanted}`)
  }
  return names.map((name) => tensors.get(name)?.data ?? null)
}

/** A broadcast in place writes only where it reads nothing. */
function writesOf(ranks: Admitted['ranks']): TaskRequest['writes'] {
  let writes: TaskRequest['writes']
  for (const { spec } of ranks) {
    if (typeof spec?.home !== 'object' || !spec.home.regions) continue
    const { op, input, output, tensors } = spec.operations[0]!
    if (tensors || (reduces(op) && input && input[0] === output?.[0] && input[1] === output[1]))
      return 'input'
    if (output) writes = 'output'
  }
  return writes
}

export class Admission {
  constructor(
    private readonly cluster: Cluster,
    private readonly groups: Groups,
    private readonly regions: Regions,
    private readonly engines: Engines,
  ) {}

  /** Any body of `POST /v1/collectives`. `binary` holds inline inputs that came in a binary frame. */
  ofRequest(request: CollectiveRequest, binary?: ReadonlyMap<string, Tensor>): Admitted | Promise<Admitted> {
    const { input, output, inputs, tensors } = request
    const forms = [input ?? output, inputs, binary, tensors].filter(Boolean)
    if (forms.length > 1) throw invalid('give only one of: input and output places, inputs, tensors')
    const draft = this.#draft(request)
    if (binary) return this.#inline(draft, inputsIn(binary, draft.collective))
    if (inputs) return this.#inline(draft, inputs)
    return tensors ? this.#fused(draft, tensors) : this.#onRegions(draft, request)
  }

  /** With no places, on blocks that hold no data: for plans and for measuring. */
  ofSizes(request: Description): Admitted {
    const draft = this.#draft(request)
    return this.#admit(
      draft,
      staged(draft, layoutOf(draft.collective), () => 'blank'),
    )
  }

  /** `joins` are by member. Each has its tensors in a body, or at places of its own. */
  ofJoins(request: Description, joins: JoinedTensors[]): Admitted {
    const draft = this.#draft(request)
    const { collective } = draft
    const layout = layoutOfInputs(
      collective,
      joins.map(({ length }) => length),
    )
    const regions: Region[] = []
    let stagedBytes = 0
    const tasks = joins.map(({ ticket, placed }, member) => {
      if (placed) {
        const places = new Places(this.regions, dtypes[collective.dtype].bytes)
        const sides = regionSides(collective, layout, member, placed, places)
        regions.push(...places.used)
        return { sides, home: { ticket, regions: places.ids() } }
      }
      const outputBytes = layout.outputBytes[member] ?? 0
      requireWithin('replyBytes', outputBytes, 'bytes of output')
      stagedBytes = Math.max(stagedBytes, (layout.inputBytes[member] ?? 0) + outputBytes)
      return { sides: stagedSides(collective, layout, member), home: { ticket } }
    })
    const admitted = this.#admit(draft, {
      layout,
      regions,
      operationsOf: (member) => [operationOf(collective, layout, member, tasks[member]!.sides)],
      homeOf: (member) => tasks[member]!.home,
    })
    admitted.slowToPrepare = stagedBytes > QUICK_STAGING_BYTES
    return admitted
  }

  #draft(request: Description): Draft {
    const group = this.groups.get(request.group)
    return { request, group, collective: checkCollective(request, group) }
  }

  #onRegions(draft: Draft, request: CollectiveRequest): Admitted {
    const { collective } = draft
    const layout = layoutOf(collective)
    const places = new Places(this.regions, dtypes[collective.dtype].bytes)
    const sides = collective.members.map((_, member) =>
      regionSides(collective, layout, member, request, places),
    )
    const home = { regions: places.ids() }
    const operationsOf = (member: number): Operation[] => [
      operationOf(collective, layout, member, sides[member]!),
    ]
    return this.#admit(draft, { layout, regions: places.used, operationsOf, homeOf: () => home })
  }

  #fused(draft: Draft, tensors: NonNullable<CollectiveRequest['tensors']>): Admitted {
    const { collective, group } = draft
    if (collective.op !== 'allreduce') throw invalid(`tensors is for allreduce, not ${collective.op}`)
    if (collective.count !== undefined)
      throw invalid('each of tensors has its own count; leave out count and shape')
    requireWithin('fusedTensors', tensors.length, 'tensors')
    const places = new Places(this.regions, dtypes[collective.dtype].bytes)
    const extents = fusedExtents(collective, tensors, places)
    const counts = tensors.map(({ count }) => count)
    const segments = segmentsOf(this.groups.fusionOf(group), counts)
    const home = { regions: places.ids() }
    const admitted = this.#admit(draft, {
      layout: layoutOf({ ...collective, count: sum(counts) }),
      regions: places.used,
      operationsOf: (member) => fusedOperations(collective, extents, segments, member),
      homeOf: () => home,
    })
    admitted.facts.segments = segments
    admitted.heldBytes += tensors.length * ITEM_BYTES
    return admitted
  }

  async #inline(draft: Draft, inputs: InlineInput[]): Promise<Admitted> {
    const { collective } = draft
    const { op, dtype, members } = collective
    const element = dtypes[dtype].bytes
    requirePerMember('inputs', inputs, members.length)
    const absent = inputs.findIndex((values, member) => !values && hasInput(collective, member))
    if (absent >= 0 && sizeFieldOf(op) === 'count') {
      throw invalid(`inputs[${absent}] is null, but ${op} reads an input on rank ${members[absent]}`)
    }
    const lengths = inputs.map((values) =>
      values instanceof Uint8Array ? values.length / element : (values?.length ?? 0),
    )
    requireWithin('inlineValues', sum(lengths), 'inline input values')
    const layout = layoutOfInputs(collective, lengths)
    requireWithin(
      'inlineValues',
      sum(layout.outputBytes.map((bytes) => bytes ?? 0)) / element,
      'inline output values',
    )

    const admitted = this.#admit(
      draft,
      staged(draft, layout, () => 'inline'),
    )
    admitted.inline = dtype
    admitted.heldBytes += sum(lengths) * VALUE_BYTES
    for (const [member, rank] of admitted.ranks.entries()) {
      const values = inputs[member] ?? []
      rank.input =
        values instanceof Uint8Array ? values : await encodeValues(dtype, values, `inputs[${member}]`)
      rank.hasOutput = layout.outputBytes[member] !== null
    }
    return admitted
  }

  #admit(
    { request, group, collective }: Draft,
    { layout, regions, operationsOf, homeOf }: Placement,
  ): Admitted {
    const { op, dtype, reduction, outputShape } = collective
    const { options } = group
    const inputBytes = longest(layout.inputBytes)
    const outputBytes = longest(layout.outputBytes)
    const active = activeMembers(collective)
    const members = active.map((member) => group.ranks[member]!)
    const bytes = Math.max(inputBytes, outputBytes)
    const locations = {
      local: new Set(regions?.map(({ spec }) => spec.location)),
      remote: new Set<never>(),
    }
    const proposal = {
      op,
      dtype,
      reduction,
      members,
      bytes,
      locations,
      algorithm: request.algorithm,
      options,
    }
    const { engine, algorithm } = this.engines.admit(request.engine, proposal)
    this.cluster.requireUp(members)

    const checkFinite = request.checkFinite ?? false
    const ranks = group.ranks.map((rank, member) => {
      if (!active.includes(member)) return { rank, totalBytes: 0 }
      const operations = operationsOf(member)
      const spec = { engine, algorithm, options, checkFinite, operations, home: homeOf(member) }
      return { rank, totalBytes: sum(operations.map(({ totalBytes }) => totalBytes)), spec }
    })
    const { after, labels } = request
    const facts = { kind: 'collective', op, group: group.name, after, labels, engine, algorithm, outputShape }
    return {
      task: TASK,
      facts: { ...facts, regions: regions && [...new Set(regions.map(({ name }) => name))] },
      ranks,
      writes: regions && writesOf(ranks),
      votes: this.engines.get(engine).votes?.(proposal),
      timeoutMs: request.timeoutMs ?? DEFAULT_TIMEOUT_MS,
      heldBytes: sum(layout.moves?.map((row) => sum(row.map(({ length }) => length))) ?? []) * ITEM_BYTES,
      inputBytes,
      outputBytes,
    }
  }
}
