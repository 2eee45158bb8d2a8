import { Readable } from 'node:stream'
import { bytesOf } from '../contract/dtypes.js'
import { SAFETENSORS_TYPE } from '../contract/safetensors.js'
import { PUBLISH_TIMEOUT_MS, VERSION_HEADER } from '../contract/weights.js'
import { Resource } from './resource.js'
import { type Call, type CallOptions, type Transport, jsonBody } from './transport.js'
import type { JobInfo, PublishRequest, WeightsDefinition, WeightsInfo } from './types.js'

/** A safetensors file: in memory, or a function that reads it from the start, once for each try. */
export type WeightsFile = ArrayBufferView | (() => AsyncIterable<Uint8Array>)

export interface PublishOptions extends CallOptions, Pick<PublishRequest, 'after' | 'labels' | 'timeoutMs'> {
  /** With false, the call returns once the job is accepted; follow it with `client.job(id)`. */
  wait?: boolean
  idempotencyKey?: string
}

export interface DownloadOptions extends CallOptions {
  /** By default the newest. */
  version?: number
  minVersion?: number
  /** Wait this long for the version to be published. */
  timeoutMs?: number
}

export class Weights extends Resource<WeightsDefinition, WeightsInfo> {
  constructor(transport: Transport, name: string) {
    super(transport, 'weights', name)
  }

  override create(definition: WeightsDefinition = {}, options?: CallOptions): Promise<WeightsInfo> {
    return super.create(definition, options)
  }

  /** Gives the succeeded job, which has the `version`. It is published once, however often it is retried. */
  publish(file: WeightsFile, options: PublishOptions = {}): Promise<JobInfo> {
    if (typeof file !== 'function')
      return this.#start({ type: SAFETENSORS_TYPE, data: bytesOf(file) }, options)
    // A file that cannot be read is the caller's error, not a rank's to be retried.
    const unreadable = new AbortController()
    const read = (): AsyncIterableIterator<Uint8Array> => {
      // Opened at the first read: a try that never connects would neither close it nor hear its errors.
      let chunks: AsyncIterator<Uint8Array> | undefined
      return {
        [Symbol.asyncIterator]() {
          return this
        },
        async next() {
          try {
            return await (chunks ??= file()[Symbol.asyncIterator]()).next()
          } catch (error) {
            unreadable.abort(error)
            throw error
          }
        },
        return: async () => (await chunks?.return?.()) ?? { done: true, value: undefined },
      }
    }
    const signal = AbortSignal.any([unreadable.signal, ...(options.signal ? [options.signal] : [])])
    const data = () => Readable.from(read(), { objectMode: false })
    return this.#start({ type: SAFETENSORS_TYPE, data }, { ...options, signal })
  }

  /** Publishes a kept version again, under a new number. */
  rollBack(from: number, options: PublishOptions = {}): Promise<JobInfo> {
    return this.#start(jsonBody({ from }), options)
  }

  /** The whole file, in memory. */
  download({ version, minVersion, timeoutMs, signal }: DownloadOptions = {}): Promise<{
    version: number
    file: Buffer
  }> {
    const call: Call = {
      method: 'GET',
      path: `${this.path}/versions/${version ?? 'latest'}`,
      query: { minVersion, timeoutMs },
      accept: SAFETENSORS_TYPE,
      // A wait that has run out is not begun again.
      repeat: timeoutMs ? 'unsent' : 'read',
      waitMs: timeoutMs,
      signal,
    }
    return this.transport.send(call, (file, headers) => ({ version: Number(headers[VERSION_HEADER]), file }))
  }

  #start(
    body: Call['body'],
    { wait = true, after, labels, timeoutMs, idempotencyKey, signal }: PublishOptions,
  ): Promise<JobInfo> {
    const call: Call = {
      method: 'POST',
      path: `${this.path}/versions`,
      query: { wait, timeoutMs, after: JSON.stringify(after), labels: JSON.stringify(labels) },
      body,
      repeat: 'keyed',
      idempotencyKey,
      waitMs: wait ? (timeoutMs ?? PUBLISH_TIMEOUT_MS) : 0,
      signal,
    }
    return this.transport.json<JobInfo>(call, 'state')
  }
}
