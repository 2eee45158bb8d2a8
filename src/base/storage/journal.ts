// One shard's journal: the changes since its checkpoint, and its idempotency records. See docs/storage.md.
import { hash } from 'node:crypto'
import type { Change } from '../addon/shards.js'
import type { Idempotency, KeyRecord, KeyRecords } from '../idempotency/keys.js'
import { limits } from '../../contract/limits.js'
import type { Checkpoint } from './checkpoint.js'
import { type Put, Records, jsonPut } from './records.js'
import type { LoggedWrite } from './write-log.js'

type ChangeSizes = [kind: Change['kind'], count: number, keyBytes: number, rowBytes: number]

const LAST_GROUP = Buffer.from('last')
const CHECKPOINT = Buffer.from('checkpoint')
const LENGTH_BYTES = 4
/** About what LMDB adds to a record, so that a flood of tiny writes is checkpointed too. */
const RECORD_OVERHEAD_BYTES = 256
const REPLAY_BATCH_BYTES = 4 << 20

/** Big-endian, so that LMDB's order is the numbers' order. */
function numberedKey(prefix: string, number: number): Buffer {
  const key = Buffer.alloc(9, prefix)
  key.writeBigUInt64BE(BigInt(number), 1)
  return key
}

const groupKey = (group: number) => numberedKey('G', group)
const periodKey = (period: number) => numberedKey('I', period)

/** Records are filed by period, so that expiring them is removing a range. */
function currentPeriod(): number {
  return Math.floor(Date.now() / limits.idempotencyMs)
}

function idempotencyKey(period: number, key: string): Buffer {
  return Buffer.concat([periodKey(period), hash('sha256', key, 'buffer').subarray(0, 16)])
}

function encodeGroup(changes: Change[]): Uint8Array[] {
  const sizes = changes.map(({ kind, keys, rows }): ChangeSizes => [
    kind,
    keys.count,
    keys.bytes.length,
    rows.length,
  ])
  const json = Buffer.from(JSON.stringify(sizes))
  const length = Buffer.alloc(LENGTH_BYTES)
  length.writeUInt32LE(json.length)
  return [length, json, ...changes.flatMap(({ keys, rows }) => [keys.bytes, rows])]
}

function decodeGroup(record: Buffer): Change[] {
  let position = LENGTH_BYTES
  const take = (bytes: number) => record.subarray(position, (position += bytes))
  const sizes = JSON.parse(take(record.readUInt32LE()).toString()) as ChangeSizes[]
  return sizes.map(([kind, count, keyBytes, rowBytes]) => ({
    kind,
    keys: { count, bytes: take(keyBytes) },
    rows: take(rowBytes),
  }))
}

export class Journal implements KeyRecords {
  /** Grows with every group that is appended or replayed. */
  loggedBytes = 0

  private constructor(
    private readonly records: Records,
    public lastGroup: number,
    public checkpoint: Checkpoint | null,
  ) {}

  static async create(folder: string): Promise<Journal> {
    const records = Records.create(folder)
    try {
      await records.put([jsonPut(LAST_GROUP, 0), jsonPut(CHECKPOINT, null)])
    } catch (error) {
      await records.close()
      throw error
    }
    return new Journal(records, 0, null)
  }

  static open(folder: string, wayOut: string): Journal {
    const records = Records.open(folder, wayOut)
    return records.atStart(
      () => new Journal(records, records.requireJson(LAST_GROUP), records.requireJson(CHECKPOINT)),
    )
  }

  /** The changes after the checkpoint, a few megabytes at a time. */
  *replay(): Generator<{ changes: Change[]; group: number }> {
    for (let group = this.checkpoint?.group ?? 0; group < this.lastGroup;) {
      const changes: Change[] = []
      const until = this.loggedBytes + REPLAY_BATCH_BYTES
      this.records.atStart(() => {
        while (group < this.lastGroup && this.loggedBytes < until) {
          const record = this.records.require(groupKey(++group))
          this.loggedBytes += record.length + RECORD_OVERHEAD_BYTES
          for (const change of decodeGroup(record)) changes.push(change)
        }
      })
      yield { changes, group }
    }
  }

  /** The next period too, in case the clock was set back. */
  recordOf({ key, fingerprint }: Idempotency): KeyRecord | undefined {
    const now = currentPeriod()
    for (const period of [now, now - 1, now + 1]) {
      const [known, deleted = 0] = this.records.get(idempotencyKey(period, key))?.toString().split(' ') ?? []
      if (known) return { matches: known === fingerprint, result: Number(deleted) }
    }
    return undefined
  }

  /** One at a time. */
  async append(logged: LoggedWrite[]): Promise<void> {
    const group = this.lastGroup + 1
    const parts = encodeGroup(logged.map(({ change }) => change))
    const puts: Put[] = [[groupKey(group), parts], jsonPut(LAST_GROUP, group)]
    for (const { idempotency, change, affected } of logged) {
      if (!idempotency) continue
      const record =
        change.kind === 'delete' ? `${idempotency.fingerprint} ${affected}` : idempotency.fingerprint
      puts.push([idempotencyKey(currentPeriod(), idempotency.key), [Buffer.from(record)]])
    }
    await this.records.put(puts)
    this.lastGroup = group
    this.loggedBytes += parts.reduce((sum, { length }) => sum + length, RECORD_OVERHEAD_BYTES)
  }

  /** The file must be on disk. From here on a restore starts from it. */
  async adopt(checkpoint: Checkpoint): Promise<void> {
    await this.records.put([jsonPut(CHECKPOINT, checkpoint)])
    this.checkpoint = checkpoint
  }

  async trim(): Promise<void> {
    await this.records.removeRange(groupKey(0), groupKey((this.checkpoint?.group ?? 0) + 1))
    await this.records.removeRange(periodKey(0), periodKey(currentPeriod() - 1))
  }

  close(): Promise<void> {
    return this.records.close()
  }
}
