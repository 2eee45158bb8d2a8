// Buffers for rows on their way. A fresh one costs page faults and a collection; a used one is in cache.

const SMALLEST_BITS = 12
const LARGEST_BITS = 26
/** Of each size, this much stays for good. */
const KEPT_BYTES = 8 << 20
/** More stays only while it is in use, as under a training step's steady traffic. */
const MOST_IDLE_BYTES = 192 << 20
const IDLE_MS = 2000

const idle: Buffer[][] = Array.from({ length: LARGEST_BITS + 1 }, () => [])
let idleBytes = 0
let trimming: NodeJS.Timeout | undefined

/** The length of the buffer that holds `bytes`. */
export function bufferBytesFor(bytes: number): number {
  return bytes > 1 << LARGEST_BITS
    ? bytes
    : 1 << Math.max(SMALLEST_BITS, 32 - Math.clz32(Math.max(0, bytes - 1)))
}

/** At least that long, with an earlier user's contents. */
export function takeBuffer(bytes: number): Buffer {
  const length = bufferBytesFor(bytes)
  const buffer = idleOf(length)?.pop()
  idleBytes -= buffer?.length ?? 0
  return buffer ?? Buffer.allocUnsafeSlow(length)
}

/** Only once nothing reads or writes it any more. */
export function giveBuffer(buffer: Buffer): void {
  const others = idleOf(buffer.length)
  if (!others || idleBytes + buffer.length > MOST_IDLE_BYTES) return
  idleBytes += buffer.length
  if (others.push(buffer) * buffer.length > KEPT_BYTES)
    (trimming ??= setTimeout(trim, IDLE_MS).unref()).refresh()
}

function trim(): void {
  idle.forEach((buffers, bits) => (idleBytes -= buffers.splice(KEPT_BYTES >> bits).length << bits))
}

function idleOf(length: number): Buffer[] | undefined {
  return length <= 1 << LARGEST_BITS ? idle[31 - Math.clz32(length)] : undefined
}
