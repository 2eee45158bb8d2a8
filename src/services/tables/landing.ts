// How a group of writes lands on this rank's shards: prepared, journalled with one sync, and only then applied.
import {
  type PreparedWrite,
  type ShardMemory,
  type Write,
  applyChanges,
  prepareWrites,
} from '../../base/addon/shards.js'
import { giveBuffer, takeBuffer } from '../../base/buffer-pool.js'
import type { Idempotency } from '../../base/idempotency/keys.js'
import { endRank } from '../../base/invariant.js'
import { type WriteLog, appendTogether } from '../../base/storage/write-log.js'

export interface Destination {
  readonly memory: ShardMemory
  readonly log: WriteLog
  onLanded?: (writes: Write[]) => void
}

export interface Landing {
  shard: Destination
  write: Write
  idempotency?: Idempotency
}

interface Work {
  shard: Destination
  memory: ShardMemory
  items: Write[]
  landings: Landing[]
}

/** The prepared changes are valid until `use` has settled. */
async function whilePrepared<T>(
  landings: Landing[],
  use: (works: Work[], prepared: PreparedWrite[][]) => Promise<T> | T,
): Promise<T> {
  const byShard = new Map<Destination, Work>()
  let roomBytes = 0
  for (const landing of landings) {
    const { shard, write } = landing
    const work = byShard.get(shard) ?? { shard, memory: shard.memory, items: [], landings: [] }
    byShard.set(shard, work)
    work.items.push(write)
    work.landings.push(landing)
    roomBytes += shard.memory.roomBytesOf(write)
  }
  const works = [...byShard.values()]
  const room = takeBuffer(roomBytes)
  try {
    return await use(works, await prepareWrites(works, room))
  } finally {
    giveBuffer(room)
  }
}

/** Refuses what `land` would refuse for its rows. The shards must stand still. */
export function rehearse(landings: Landing[]): Promise<void> {
  return whilePrepared(landings, () => {})
}

/** The shards must stand still. Gives what each write affected; an error means that nothing changed. */
export function land(landings: Landing[]): Promise<Map<Landing, number>> {
  return whilePrepared(landings, async (works, prepared) => {
    const affected = new Map<Landing, number>()
    const appends = works.map(({ shard, landings }, at) => ({
      log: shard.log,
      writes: prepared[at]!.map((write, i) => {
        affected.set(landings[i]!, write.affected)
        return { idempotency: landings[i]!.idempotency, ...write }
      }),
    }))
    await appendTogether(appends)
    try {
      await applyChanges(
        works.map(({ memory }, at) => ({ memory, items: prepared[at]!.map(({ change }) => change) })),
      )
      for (const { shard } of works) shard.log.applied()
    } catch (error) {
      endRank('a write that is in the journal could not be applied', error)
    }
    for (const { shard, items } of works) shard.onLanded?.(items)
    return affected
  })
}
