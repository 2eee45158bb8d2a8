// A collective on regions whose right answer is known, to time and check through the REST API.
import { randomBytes } from 'node:crypto'
import { Float16Array } from '@petamoriken/float16'
import type { Client, CollectiveRequest, JobInfo, Region } from '../client/index.js'
import { bytesOf, type Dtype, dtypes } from '../contract/dtypes.js'

/** Whether the input and the output hold a block for each member, and the share of the size that crosses a link. */
const shapes = {
  allreduce: { wideInput: false, wideOutput: false, busShare: (n: number) => (2 * (n - 1)) / n },
  reduce: { wideInput: false, wideOutput: false, busShare: () => 1 },
  broadcast: { wideInput: false, wideOutput: false, busShare: () => 1 },
  allgather: { wideInput: false, wideOutput: true, busShare: (n: number) => (n - 1) / n },
  gather: { wideInput: false, wideOutput: true, busShare: (n: number) => (n - 1) / n },
  scatter: { wideInput: true, wideOutput: false, busShare: (n: number) => (n - 1) / n },
  reducescatter: { wideInput: true, wideOutput: false, busShare: (n: number) => (n - 1) / n },
  alltoall: { wideInput: true, wideOutput: true, busShare: (n: number) => (n - 1) / n },
}
export type WorkloadOp = keyof typeof shapes
export const workloadOps = Object.keys(shapes) as WorkloadOp[]

export interface WorkloadOptions extends Pick<CollectiveRequest, 'group' | 'algorithm' | 'engine'> {
  op: WorkloadOp
  dtype: Dtype
}

/** The inputs repeat with this period: a prime, so that a block in the wrong place shows. */
const PERIOD = 251
/** A sum up to this is exact in every dtype. */
const MOST_SUM = 127

function encode(dtype: Dtype, values: number[]): Buffer {
  if (dtype === 'float16') return bytesOf(new Float16Array(values))
  if (dtype === 'float32') return bytesOf(new Float32Array(values))
  if (dtype === 'float64') return bytesOf(new Float64Array(values))
  if (dtype === 'bfloat16') {
    return bytesOf(Uint16Array.from(new Uint32Array(new Float32Array(values).buffer), (bits) => bits >>> 16))
  }
  const size = dtypes[dtype].bytes
  const bytes = Buffer.alloc(values.length * size)
  values.forEach((value, at) => (bytes[at * size] = value))
  return bytes
}

export class Workload {
  readonly #regions: { input: Region; output: Region }
  #count = 0
  #seed = 0

  /** `ranks` are the group's; the first is the root. */
  constructor(
    private readonly client: Client,
    private readonly options: WorkloadOptions,
    private readonly ranks: readonly number[],
  ) {
    const name = `bench-${randomBytes(4).toString('hex')}`
    this.#regions = { input: client.region(`${name}-in`), output: client.region(`${name}-out`) }
  }

  /** Of the longer of the input and the output, as nccl-tests counts. */
  get bytes(): number {
    return Math.max(this.#bytesOf('input'), this.#bytesOf('output'))
  }

  get count(): number {
    return this.#count
  }

  /** Bus bandwidth over algorithm bandwidth. */
  get busShare(): number {
    return shapes[this.options.op].busShare(this.ranks.length)
  }

  /** Makes the regions for about `bytes`, and fills the inputs. */
  async open(bytes: number): Promise<void> {
    this.#count = 1
    this.#count = Math.max(1, Math.floor(bytes / this.bytes))
    for (const side of ['input', 'output'] as const) {
      await this.#regions[side].create({ bytes: this.#bytesOf(side), ranks: [...this.ranks] })
    }
    await this.rewriteInputs()
  }

  /** With other values than before. */
  async rewriteInputs(): Promise<void> {
    this.#seed++
    for (const [member, rank] of this.ranks.entries()) {
      const data = this.#repeating(this.#bytesOf('input'), (at) => this.#valueOf(member, at))
      await this.#regions.input.write(rank, data)
    }
  }

  /** One request, from sending it to having read the ended job. */
  async time(): Promise<{ ms: number; job: JobInfo }> {
    const { input, output } = this.#regions
    const places = { input: { region: input.name }, output: { region: output.name } }
    const request = { ...this.options, count: this.#count, root: this.ranks[0], ...places }
    const started = performance.now()
    const job = await this.client.request<JobInfo>('POST', '/v1/collectives?wait=true', request)
    return { ms: performance.now() - started, job }
  }

  /** Over every rank's output. */
  async countWrong(): Promise<number> {
    const { op, dtype } = this.options
    const size = dtypes[dtype].bytes
    const blockBytes = this.#count * size
    let wrong = 0
    for (const [member, rank] of this.ranks
      .slice(0, op === 'reduce' || op === 'gather' ? 1 : undefined)
      .entries()) {
      const output = Buffer.from(await this.#regions.output.read(rank))
      for (let block = 0; block * blockBytes < this.#bytesOf('output'); block++) {
        const expected = this.#repeating(blockBytes, (at) => this.#expectedAt(member, block, at))
        const actual = output.subarray(block * blockBytes, (block + 1) * blockBytes)
        if (actual.equals(expected)) continue
        for (let at = 0; at < blockBytes; at += size)
          wrong += Math.abs(actual.compare(expected, at, at + size, at, at + size))
      }
    }
    return wrong
  }

  /** Drops the regions, if they are there. */
  async close(): Promise<void> {
    await Promise.allSettled([this.#regions.input.drop(), this.#regions.output.drop()])
  }

  #bytesOf(side: 'input' | 'output'): number {
    const { op, dtype } = this.options
    const wide = side === 'input' ? shapes[op].wideInput : shapes[op].wideOutput
    return this.#count * dtypes[dtype].bytes * (wide ? this.ranks.length : 1)
  }

  #valueOf(member: number, at: number): number {
    const hash =
      Math.imul((at % PERIOD) + PERIOD * (member + this.#seed * this.ranks.length), 0x9e3779b1) >>> 16
    return member < MOST_SUM ? hash % (1 + Math.max(1, Math.floor(MOST_SUM / this.ranks.length))) : 0
  }

  #expectedAt(member: number, block: number, at: number): number {
    const { op } = this.options
    const position = at + (shapes[op].wideInput ? member * this.#count : 0)
    if (!op.includes('reduce')) return this.#valueOf(block, position)
    return this.ranks.reduce((sum, _, other) => sum + this.#valueOf(other, position), 0)
  }

  #repeating(bytes: number, valueAt: (at: number) => number): Buffer {
    return Buffer.alloc(
      bytes,
      encode(
        this.options.dtype,
        Array.from({ length: PERIOD }, (_, at) => valueAt(at)),
      ),
    )
  }
}
