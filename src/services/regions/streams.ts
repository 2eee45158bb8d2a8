// Reads and writes of any size, a piece at a time, with the next piece on its way meanwhile.
import { Readable } from 'node:stream'
import { Chunks } from '../../contract/chunks.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { type RankPlace, type Regions, requireRange } from './regions.js'

const PIECE_BYTES = 2 << 20
/** A body of unknown length is held back this far, so that one which is too long changes nothing. */
const HELD_BACK_BYTES = 64 << 20

/** Its failure is thrown when it is awaited; until then it must not count as unhandled. */
function inBackground<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {})
  return promise
}

/** Whatever is wrong from the start is thrown here, before a reply has begun. */
export async function readStream(
  regions: Regions,
  { region: name, rank, offset = 0 }: RankPlace,
  wantedBytes?: number,
): Promise<{ length: number; stream: Readable }> {
  const region = regions.getWithRank(name, rank)
  const length = wantedBytes ?? Math.max(0, region.spec.bytes - offset)
  requireRange(region, offset, length)
  const pieceAt = (done: number) =>
    regions.read(region, rank, offset + done, Math.min(PIECE_BYTES, length - done))

  async function* pieces(piece: Uint8Array): AsyncGenerator<Uint8Array> {
    for (let done = PIECE_BYTES; done < length; done += PIECE_BYTES) {
      const next = inBackground(pieceAt(done))
      yield piece
      piece = await next
    }
    yield piece
  }
  return { length, stream: Readable.from(pieces(await pieceAt(0)), { objectMode: false }) }
}

export async function writeStream(
  regions: Regions,
  { region: name, rank, offset = 0 }: RankPlace,
  body: AsyncIterable<Buffer>,
  declaredBytes: number | undefined,
): Promise<void> {
  const region = regions.getWithRank(name, rank)
  requireRange(region, offset, declaredBytes ?? 0)
  let writing = Promise.resolve()
  const chunks = new Chunks()
  let received = 0
  let sent = 0
  let landed = 0

  async function flush(): Promise<void> {
    await writing
    landed = sent
    writing = inBackground(regions.write(region, rank, offset + sent, chunks.take()))
    sent = received
  }

  try {
    for await (const chunk of body) {
      requireRange(region, offset, (received += chunk.length))
      chunks.add(chunk)
      const heldBack = declaredBytes === undefined && received < HELD_BACK_BYTES
      if (received - sent >= PIECE_BYTES && !heldBack) await flush()
    }
    await flush()
    await writing
  } catch (thrown) {
    await writing.then(() => (landed = sent)).catch(() => {})
    const cutOff = (thrown as NodeJS.ErrnoException).code === 'ECONNRESET'
    const error = cutOff
      ? invalid(`the connection closed after ${received} bytes of the body`)
      : HcomdError.from(thrown)
    const uncertain = error.code === 'RANK_UNAVAILABLE' || error.code === 'TIMEOUT'
    throw error.with({ outcome: uncertain ? 'unknown' : landed > 0 ? 'partial' : 'none' })
  }
}
