// Buffers for rows on their way out. A fresh one costs page faults and a collection; a used one is in cache.

const SMALLEST_BITS = 12
const LARGEST_BITS = 22
const IDLE_BYTES_PER_SIZE = 8 << 20

const idle: Buffer[][] = Array.from({ length: LARGEST_BITS + 1 }, () => [])

/** The length of the buffer that holds `bytes`. */
export function bufferBytesFor(bytes: number): number {
  return bytes > 2 ** LARGEST_BITS ? bytes : 1 << Math.max(SMALLEST_BITS, 32 - Math.clz32(bytes - 1))
}

/** For a length from `bufferBytesFor`. It has an earlier reply's contents. */
export function takeBuffer(length: number): Buffer {
  return idleOf(length)?.pop() ?? Buffer.allocUnsafeSlow(length)
}

export function giveBuffer(buffer: Buffer): void {
  const others = idleOf(buffer.length)
  if (others && others.length * buffer.length < IDLE_BYTES_PER_SIZE) others.push(buffer)
}

function idleOf(length: number): Buffer[] | undefined {
  return length <= 2 ** LARGEST_BITS ? idle[31 - Math.clz32(length)] : undefined
}
