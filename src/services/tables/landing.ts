// How a group of writes lands on this rank's shards: prepared, journalled with one sync, and only then applied.
import {
  type PreparedWrite,
  type ShardMemory,
  type Write,
  applyChanges,
  prepareWrites,
} from '../../base/addon/shards.js'
import { onAll } from '../../base/cluster/all-ranks.js'
import { giveBuffer, takeBuffer } from '../../base/buffer-pool.js'
import type { Idempotency } from '../../base/idempotency/keys.js'
import { endRank } from '../../base/invariant.js'
import { type LoggedWrite, type WriteLog, appendTogether } from '../../base/storage/write-log.js'

/** A shard's way to its other copies. */
export interface Replicator {
  readonly isPrimary: boolean
  /** An entry that no write waits for may yet be applied, and has room reserved. */
  readonly hasEntryInDoubt: boolean
  requireWritable(): void
  /** Changes nothing that lasts. */
  stage(writes: LoggedWrite[]): Promise<Buffer>
  /** Right after `requireWritable`. Logs the entry on every copy and applies it. If it rejects, the outcome is unknown. */
  commit(entry: Buffer): Promise<void>
}

export interface Destination {
  /** With etcd, every shard has one. */
  readonly replicator?: Replicator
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

type Appends = { log: WriteLog; writes: LoggedWrite[] }[]

async function commitHere(works: Work[], appends: Appends): Promise<void> {
  await appendTogether(appends)
  try {
    await applyChanges(
      works.map(({ memory }, at) => ({ memory, items: appends[at]!.writes.map(({ change }) => change) })),
    )
    for (const { shard } of works) shard.log.applied()
  } catch (error) {
    endRank('a write that is in the journal could not be applied', error)
  }
}

/** The entries begin together, and so share their syncs, but each shard commits by itself. */
async function replicate(works: Work[], appends: Appends): Promise<void> {
  const replicators = works.map(({ shard }) => shard.replicator!)
  const entries = await Promise.all(
    replicators.map((replicator, at) => replicator.stage(appends[at]!.writes)),
  )
  for (const replicator of replicators) replicator.requireWritable()
  await onAll([...entries.keys()], (at) => replicators[at]!.commit(entries[at]!))
}

/** The shards must stand still. Gives what each write affected; an error means that nothing changed, unless its outcome is `unknown`. */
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
    await (works[0]?.shard.replicator ? replicate(works, appends) : commitHere(works, appends))
    for (const { shard, items } of works) shard.onLanded?.(items)
    return affected
  })
}
