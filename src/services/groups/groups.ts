import { EventEmitter } from 'node:events'
import { isDeepStrictEqual } from 'node:util'
import type { Fusion, Group as GroupView, GroupDefinition, GroupOptions } from '../../../schemas/groups.js'
import type { Catalog, Collection } from '../../base/catalog/catalog.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import { WORLD_GROUP } from '../../contract/collectives.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { checkFusion, DEFAULT_PERCENTAGES } from './fusion.js'

export interface Group {
  /** A group that is dropped and made again has another. */
  id: string
  name: string
  /** World ranks, ascending. */
  ranks: readonly number[]
  options: GroupOptions
}

/** Kept apart from the definition, so that repeating a group's PUT stays harmless. */
interface FusionSpec {
  groupId: string
  setting: Fusion
}

export class Groups extends EventEmitter<{ dropped: [id: string] }> {
  readonly #definitions: Collection<GroupDefinition>
  readonly #fusions: Collection<FusionSpec>
  readonly #world: Group

  constructor(
    private readonly cluster: Cluster,
    catalog: Catalog,
  ) {
    super()
    this.#world = { id: WORLD_GROUP, name: WORLD_GROUP, ranks: cluster.ranks, options: {} }
    this.#fusions = catalog.define<FusionSpec>('fusion setting')
    this.#definitions = catalog.define<GroupDefinition>('group', {
      ranksOf: ({ ranks }) => ranks,
      erase: (id) => Promise.resolve(void this.emit('dropped', id)),
    })
  }

  get(name = WORLD_GROUP): Group {
    if (name === WORLD_GROUP) return this.#world
    const { id, spec } = this.#definitions.get(name)
    const { ranks, ...options } = spec
    return { id, name, ranks, options }
  }

  list(): GroupView[] {
    return [WORLD_GROUP, ...this.#definitions.list().map(({ name }) => name)].map((name) =>
      this.describe(name),
    )
  }

  describe(name: string): GroupView {
    const group = this.get(name)
    const servers = group.ranks.map((rank) => this.cluster.serverIdOf(rank))
    const known = !servers.includes(undefined)
    const members = group.ranks.map((worldRank, groupRank) => {
      const local = group.ranks.filter((_, other) => servers[other] === servers[groupRank])
      return {
        groupRank,
        worldRank,
        localRank: known ? local.indexOf(worldRank) : null,
        localSize: known ? local.length : null,
      }
    })
    return { name, size: members.length, members, ...group.options, fusion: this.fusionOf(group) }
  }

  /** Says whether the group is new. */
  async put(name: string, { ranks, deterministic, ...options }: GroupDefinition): Promise<boolean> {
    ranks.forEach((rank, at) => {
      const { worldSize } = this.cluster
      if (rank >= worldSize)
        throw invalid(`ranks[${at}] is ${rank}, but the cluster has ranks 0 to ${worldSize - 1}`)
      if (ranks.indexOf(rank) < at) throw invalid(`ranks[${at}] repeats rank ${rank}; name each rank once`)
    })
    const definition = {
      ranks: ranks.toSorted((a, b) => a - b),
      ...options,
      ...(deterministic && { deterministic }),
    }
    if (name !== WORLD_GROUP) return (await this.#definitions.put(name, definition)).created
    if (isDeepStrictEqual(definition, { ranks: this.cluster.ranks })) return false
    throw new HcomdError('CONFLICT', `${WORLD_GROUP} holds every rank and has no options; use another name`)
  }

  async drop(name: string): Promise<void> {
    if (name === WORLD_GROUP) throw new HcomdError('CONFLICT', `${WORLD_GROUP} cannot be dropped`)
    await this.#definitions.drop(name)
    if (this.#fusions.find(name)) await this.#fusions.drop(name)
  }

  fusionOf({ id, name }: Group): Fusion {
    const spec = this.#fusions.find(name)?.spec
    return spec?.groupId === id ? spec.setting : { bySize: DEFAULT_PERCENTAGES }
  }

  async setFusion(name: string, setting: Fusion): Promise<void> {
    checkFusion(setting)
    await this.#fusions.set(name, { groupId: this.get(name).id, setting })
  }
}
