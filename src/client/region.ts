import { bytesOf } from '../contract/dtypes.js'
import { Resource } from './resource.js'
import { type Call, type CallOptions, RAW_TYPE, type Transport, rawBody } from './transport.js'
import type { RegionDefinition, RegionInfo, RegionStatus } from './types.js'

/** Offsets and lengths are bytes. A part that was lost stays so until `reset`, whatever `create` is repeated. */
export class Region extends Resource<RegionDefinition, RegionInfo, RegionStatus> {
  constructor(transport: Transport, name: string) {
    super(transport, 'regions', name)
  }

  /** Gives the lost part of `rank`, or every lost part, back as zeros. Gives the ranks whose parts were lost. */
  async reset({ rank, signal }: CallOptions & { rank?: number } = {}): Promise<number[]> {
    const path = `${this.path}${rank === undefined ? '' : `/ranks/${rank}`}/reset`
    // A repeat would leave out the ranks that the first try has zeroed, and the caller would not refill them.
    const call: Call = { method: 'POST', path, repeat: 'unsent', signal }
    return (await this.transport.json<{ ranks: number[] }>(call, 'ranks')).ranks
  }

  async write(
    rank: number,
    data: ArrayBufferView,
    { offset, signal }: CallOptions & { offset?: number } = {},
  ): Promise<void> {
    const path = `${this.path}/ranks/${rank}`
    await this.transport.done({
      method: 'PUT',
      path,
      query: { offset },
      body: rawBody(bytesOf(data)),
      repeat: 'safe',
      signal,
    })
  }

  /** By default all of that rank's part. Wrap the result in a typed array. */
  read(
    rank: number,
    { offset, length, signal }: CallOptions & { offset?: number; length?: number } = {},
  ): Promise<ArrayBuffer> {
    const path = `${this.path}/ranks/${rank}`
    const call: Call = {
      method: 'GET',
      path,
      query: { offset, length },
      accept: RAW_TYPE,
      repeat: 'read',
      signal,
    }
    // A reply that ends before its Content-Length has failed already, but a proxy may have removed that header.
    return this.transport.send(call, (bytes) => {
      if (bytes.length !== (length ?? bytes.length)) throw new Error(`it does not have ${length} bytes`)
      return bytes.buffer
    })
  }
}
