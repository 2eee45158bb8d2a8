import { bytesOf } from '../contract/dtypes.js'
import { type CallOptions, type Transport, jsonBody, rawBody } from './transport.js'
import type { RegionDefinition, RegionInfo } from './types.js'

/** A region by name. Making one sends nothing. Offsets and lengths are bytes. */
export class Region {
  readonly #transport: Transport
  readonly #path: string

  constructor(
    transport: Transport,
    readonly name: string,
  ) {
    this.#transport = transport
    this.#path = `/v1/regions/${encodeURIComponent(name)}`
  }

  /** When the region exists, this only zeroes the part of any rank that has restarted. */
  create(definition: RegionDefinition, { signal }: CallOptions = {}): Promise<RegionInfo> {
    return this.#transport.json({
      method: 'PUT',
      path: this.#path,
      body: jsonBody(definition),
      repeat: 'safe',
      signal,
    })
  }

  async drop({ signal }: CallOptions = {}): Promise<void> {
    await this.#transport.send({ method: 'DELETE', path: this.#path, repeat: 'unsent', signal })
  }

  async write(
    rank: number,
    data: ArrayBufferView,
    { offset, signal }: CallOptions & { offset?: number } = {},
  ): Promise<void> {
    const path = `${this.#path}/ranks/${rank}`
    await this.#transport.send({
      method: 'PUT',
      path,
      query: { offset },
      body: rawBody(bytesOf(data)),
      repeat: 'safe',
      signal,
    })
  }

  /** By default all of that rank's part. Wrap the result in a typed array. */
  async read(
    rank: number,
    { offset, length, signal }: CallOptions & { offset?: number; length?: number } = {},
  ): Promise<ArrayBuffer> {
    const path = `${this.#path}/ranks/${rank}`
    return (
      await this.#transport.send({ method: 'GET', path, query: { offset, length }, repeat: 'safe', signal })
    ).buffer
  }
}
