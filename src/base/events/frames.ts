// Events as WebSocket frames. A server's frames are not masked, so the same bytes serve every watcher.
import * as ws from 'ws'
import type { EventLog, Logged } from './event-log.js'

/** ws exports it, but its types leave it out. */
const { Sender } = ws as unknown as { Sender: { frame(data: Buffer, options: object): Buffer[] } }
const WHOLE_TEXT = { fin: true, opcode: 1, mask: false }
const BATCH_BYTES = 128 * 1024

/** The frames of the wanted events up to `lastSeq`, end to end. */
export interface Batch {
  bytes: Buffer
  lastSeq: number
}

function frameOf(logged: Logged): Buffer {
  return (logged.frame ??= Buffer.concat(Sender.frame(Buffer.from(JSON.stringify(logged.event)), WHOLE_TEXT)))
}

/** The event after `seq` must still be in the log. */
export function batchAfter(log: EventLog, seq: number, wanted?: (logged: Logged) => boolean): Batch {
  const frames: Buffer[] = []
  let size = 0
  while (seq < log.lastSeq && size < BATCH_BYTES) {
    const logged = log.at(++seq)!
    if (wanted && !wanted(logged)) continue
    frames.push(frameOf(logged))
    size += logged.frame!.length
  }
  return { bytes: Buffer.concat(frames, size), lastSeq: seq }
}
