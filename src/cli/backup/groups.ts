// The groups of a backup, and what a restore does about those that the cluster has.
import { isDeepStrictEqual } from 'node:util'
import type { Group } from '../../../schemas/groups.js'
import type { Client } from '../../client/index.js'
import { WORLD_GROUP } from '../../contract/collectives.js'
import { HcomdError } from '../../contract/errors.js'
import { DEFAULT_PERCENTAGES } from '../../services/groups/fusion.js'
import type { SavedGroup } from './manifest.js'

const DEFAULT_FUSION = { bySize: DEFAULT_PERCENTAGES }

export interface GroupChange {
  saved: SavedGroup
  present?: SavedGroup
}

function savedGroupOf({ name, members, algorithm, deterministic, hccl, fusion }: Group): SavedGroup {
  const ranks = members.map(({ worldRank }) => worldRank)
  const group = {
    name,
    definition: name === WORLD_GROUP ? undefined : { ranks, algorithm, deterministic, hccl },
    fusion: isDeepStrictEqual(fusion, DEFAULT_FUSION) ? undefined : fusion,
  }
  // Without the undefined fields, as a manifest gives it.
  return JSON.parse(JSON.stringify(group)) as SavedGroup
}

/** Leaves out the world group, unless it has a setting. */
export async function readGroups(client: Client): Promise<SavedGroup[]> {
  const { items } = await client.request<{ items: Group[] }>('GET', '/v1/groups')
  return items.map(savedGroupOf).filter(({ definition, fusion }) => definition ?? fusion)
}

/** Changes nothing. `differing` says what becomes of a group that the cluster has in another form. */
export async function planGroups(
  client: Client,
  groups: SavedGroup[],
  differing: 'refuse' | 'keep' | 'replace',
  notify: (notice: string) => void,
): Promise<GroupChange[]> {
  const [{ worldSize }, existing] = await Promise.all([client.cluster(), readGroups(client)])
  return groups.flatMap((saved) => {
    const { name, definition, fusion } = saved
    const present = existing.find((group) => group.name === name)
    const stranger = definition?.ranks.find((rank) => rank >= worldSize)
    if (stranger !== undefined) {
      notify(
        `the group ${name} is left out, as it has rank ${stranger} and the ranks are 0 to ${worldSize - 1}`,
      )
      return []
    }
    if (isDeepStrictEqual(present, saved)) return []
    const losesNothing =
      !present || (isDeepStrictEqual(present.definition, definition) && fusion && !present.fusion)
    if (losesNothing || differing === 'replace') return [{ saved, present }]
    if (differing === 'refuse')
      throw new HcomdError(
        'CONFLICT',
        `the group ${name} exists and differs from the backup's; pass --replace, or name the tables to restore them alone`,
      )
    notify(`the group ${name} differs from the backup's, and is left as it is`)
    return []
  })
}

export async function restoreGroup(client: Client, { saved, present }: GroupChange): Promise<void> {
  const { name, definition, fusion = DEFAULT_FUSION } = saved
  const path = `/v1/groups/${encodeURIComponent(name)}`
  if (present && !isDeepStrictEqual(present.definition, definition)) await client.request('DELETE', path)
  if (definition) await client.request('PUT', path, definition)
  if (saved.fusion ?? present?.fusion) await client.request('PUT', `${path}/fusion`, fusion)
}
