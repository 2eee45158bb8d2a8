// Makes a checked, sealed image of a client's file: from a stream, or from a region's part.
import { type DeviceMemory, piece } from '../../base/addon/device.js'
import { Block, freeChunk } from '../../base/addon/memory.js'
import { Segment } from '../../base/addon/segments.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import { Chunks } from '../../contract/chunks.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import {
  LENGTH_PREFIX_BYTES,
  type Metadata,
  parseHeader,
  readHeaderLength,
} from '../../contract/safetensors.js'
import type { RegionPart } from '../regions/part.js'
import { type Region, requireRange } from '../regions/regions.js'
import { Image } from './image.js'

/** What parsing takes of the heap, for each byte of a header. */
const PARSED_BYTES = 8

function requireSmall(
  limit: 'weightsHeaderBytes' | 'weightsMetadataBytes',
  bytes: number,
  what: string,
): void {
  if (bytes <= limits[limit]) return
  throw new HcomdError(
    'TOO_LARGE',
    `the file's ${what} has ${bytes} bytes, past the limit of ${limits[limit]} (${limit})`,
  )
}

/** The prefix and the header. `fileBytes` is Infinity if the header is to tell. */
function headBytesOf(prefix: Uint8Array, fileBytes: number): number {
  let headerBytes: number
  try {
    headerBytes = readHeaderLength(prefix, fileBytes)
  } catch (error) {
    throw fileBytes < Infinity
      ? error
      : invalid('safetensors: the first 8 bytes are not the length of a header')
  }
  requireSmall('weightsHeaderBytes', headerBytes, 'header')
  return LENGTH_PREFIX_BYTES + headerBytes
}

function checkHead(
  { budget }: Cluster,
  head: Buffer,
  fileBytes: number,
): { bytes: number; metadata: Metadata } {
  const hold = budget.take('bodyBytesInFlight', PARSED_BYTES * head.length)
  try {
    const { tensors, metadata } = parseHeader(head.subarray(LENGTH_PREFIX_BYTES), fileBytes - head.length)
    requireSmall('weightsMetadataBytes', Buffer.byteLength(JSON.stringify(metadata)), 'metadata')
    const bytes = head.length + [...tensors.values()].reduce((most, { end }) => Math.max(most, end), 0)
    // One that is larger still is refused as any that does not fit.
    return { bytes: Math.min(bytes, Number.MAX_SAFE_INTEGER), metadata }
  } finally {
    hold.release()
  }
}

/** What is wrong with the header, and a file that does not fit, are refused before the rest has come. Uses up the chunks. */
export async function receive(
  cluster: Cluster,
  body: AsyncIterable<Buffer>,
  fileBytes = Infinity,
): Promise<Image> {
  const hold = cluster.budget.take('bodyBytesInFlight')
  const start = new Chunks()
  let headBytes: number | undefined
  let received = 0
  let segment: Segment | undefined
  let metadata: Metadata | undefined
  try {
    for await (let chunk of body) {
      received += chunk.length
      if (!segment) {
        hold.add(chunk.length)
        start.add(chunk)
        if (received < LENGTH_PREFIX_BYTES || received < (headBytes ??= headBytesOf(start.peek(), fileBytes)))
          continue
        chunk = start.take()
        const file = checkHead(cluster, chunk.subarray(0, headBytes), fileBytes)
        metadata = file.metadata
        segment = await Segment.create(cluster.runtime, file.bytes)
        hold.release()
      }
      if (received > segment.bytes)
        throw invalid(`safetensors: the body goes on past the ${segment.bytes} bytes of the file`)
      await segment.write(received - chunk.length, chunk)
      freeChunk(chunk)
    }
    if (!segment || received < segment.bytes) {
      const missing = segment ? `of the file's ${segment.bytes}` : 'which are too few to hold its header'
      throw invalid(`safetensors: the body ended after ${received} bytes, ${missing}`)
    }
    await segment.seal('contents')
    return new Image(segment, await segment.checksum(), metadata)
  } catch (error) {
    await segment?.release()
    const cutOff = (error as NodeJS.ErrnoException).code === 'ECONNRESET'
    throw cutOff ? invalid(`the connection closed after ${received} bytes of the body`) : error
  } finally {
    hold.release()
  }
}

async function copyOfDevice(
  { runtime }: Cluster,
  { source, offset, bytes }: { source: DeviceMemory; offset: number; bytes: number },
  signal?: AbortSignal,
): Promise<{ segment: Segment; checksum: number }> {
  const segment = await Segment.create(runtime, bytes)
  try {
    // In chunks, between which other regions are read and written.
    for (let at = 0; at < bytes; at += limits.deviceChunkBytes) {
      signal?.throwIfAborted()
      const length = Math.min(limits.deviceChunkBytes, bytes - at)
      await source.readInto(piece(segment, at, length), offset + at, length)
    }
    return { segment, checksum: await segment.checksum() }
  } catch (error) {
    await segment.release()
    throw error
  }
}

/** The file starts at `offset`, and its header says where it ends. */
export async function copyFrom(
  cluster: Cluster,
  { region, part, offset }: { region: Region; part: RegionPart; offset: number },
  signal?: AbortSignal,
): Promise<Image> {
  const source = part.memory
  part.pin()
  let segment: Segment | undefined
  try {
    requireRange(region, offset, LENGTH_PREFIX_BYTES)
    const headBytes = headBytesOf(await source.read(offset, LENGTH_PREFIX_BYTES), region.spec.bytes - offset)
    const head = await source.read(offset, headBytes)
    const { bytes, metadata } = checkHead(cluster, head, Infinity)
    requireRange(region, offset, bytes)
    const copy =
      source instanceof Block
        ? await Segment.copyOf(cluster.runtime, { source, offset, bytes }, signal)
        : await copyOfDevice(cluster, { source, offset, bytes }, signal)
    segment = copy.segment
    const isAsChecked = head.equals(await segment.read(0, headBytes))
    if (!isAsChecked || head.readBigUInt64LE() !== BigInt(headBytes - LENGTH_PREFIX_BYTES))
      throw new HcomdError(
        'CONFLICT',
        `the header in the region ${region.name} changed while it was being published`,
      )
    await segment.seal('contents')
    return new Image(segment, copy.checksum, metadata)
  } catch (error) {
    await segment?.release()
    throw error
  } finally {
    await part.unpin()
  }
}
