// Reads and writes of any size, a piece at a time, with the next piece on its way meanwhile.
import { randomUUID } from 'node:crypto'
import { Readable } from 'node:stream'
import { Chunks } from '../../contract/chunks.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { type RankPlace, type Region, type Regions, requireRange } from './regions.js'

const PIECE_BYTES = 2 << 20
/** In the socket, in the stream, in hand and on its way. */
const PIECES_IN_A_DOWNLOAD = 4
/** A body of unknown length is held back this far, so that one which is too long changes nothing. */
const HELD_BACK_BYTES = 64 << 20
/** Of an upload's bytes: as they came, and joined into a piece. */
const COPIES = 2

/** Its failure is thrown when it is awaited; until then it must not count as unhandled. */
function inBackground<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {})
  return promise
}

/** Whatever is wrong from the start is thrown here, before a reply has begun. End or destroy the stream. */
export async function readStream(
  regions: Regions,
  { region: name, rank, offset = 0 }: RankPlace,
  wantedBytes?: number,
): Promise<{ length: number; stream: Readable }> {
  const region = regions.getWithRank(name, rank)
  const length = wantedBytes ?? Math.max(0, region.spec.bytes - offset)
  requireRange(region, offset, length)
  const { id } = region
  const hold = regions.pieces.budget.take(
    'replyBytesInFlight',
    Math.min(length, PIECES_IN_A_DOWNLOAD * PIECE_BYTES),
  )
  const download = length > PIECE_BYTES ? randomUUID() : undefined
  const close = (): void => {
    hold.release()
    if (download) regions.pieces.unpin(rank, download)
  }
  let generation: string | undefined

  async function pieceAt(done: number): Promise<Uint8Array> {
    const piece = {
      id,
      generation,
      download,
      offset: offset + done,
      length: Math.min(PIECE_BYTES, length - done),
    }
    return (await regions.pieces.read(rank, piece)).payload
  }

  async function* pieces(piece: Uint8Array): AsyncGenerator<Uint8Array> {
    for (let done = PIECE_BYTES; done < length; done += PIECE_BYTES) {
      const next = inBackground(pieceAt(done))
      yield piece
      piece = await next
    }
    yield piece
  }

  try {
    if (download) generation = await regions.pieces.pin(rank, { id, download })
    return {
      length,
      stream: Readable.from(pieces(await pieceAt(0)), { objectMode: false }).once('close', close),
    }
  } catch (error) {
    close()
    throw error
  }
}

export async function writeStream(
  regions: Regions,
  { region: name, rank, offset = 0 }: RankPlace,
  body: AsyncIterable<Buffer>,
  declaredBytes: number | undefined,
): Promise<void> {
  let region: Region
  try {
    region = regions.getWithRank(name, rank)
    requireRange(region, offset, declaredBytes ?? 0)
  } catch (error) {
    throw HcomdError.from(error).beforeAnyChange()
  }
  let writing = Promise.resolve()
  const chunks = new Chunks()
  let received = 0
  let sent = 0
  let landed = 0
  let generation: string | undefined
  const hold = regions.pieces.budget.take('bodyBytesInFlight')

  async function send(at: number, bytes: Uint8Array): Promise<void> {
    generation = (await regions.pieces.write(rank, { id: region.id, generation, offset: at }, bytes)).result
  }

  async function flush(): Promise<void> {
    await writing
    landed = sent
    hold.resize(COPIES * (received - landed))
    writing = inBackground(send(offset + sent, chunks.take()))
    sent = received
  }

  try {
    for await (const chunk of body) {
      requireRange(region, offset, (received += chunk.length))
      hold.add(COPIES * chunk.length)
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
    throw error.with({ outcome: error.isUnanswered ? 'unknown' : landed > 0 ? 'partial' : 'none' })
  } finally {
    hold.release()
  }
}
