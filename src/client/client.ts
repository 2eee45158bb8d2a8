import { DEFAULT_TIMEOUT_MS } from '../contract/collectives.js'
import { type FeatureOptions, Features } from './features.js'
import { Job } from './job.js'
import { type Elements, type JoinOptions, join, joinByPlace } from './join.js'
import { Region } from './region.js'
import { Table } from './table.js'
import { type Call, type CallOptions, type ClientOptions, Transport, jsonBody } from './transport.js'
import type {
  ClusterInfo,
  CollectiveRequest,
  JobInfo,
  JoinPlaces,
  TableInfo,
  TransferRequest,
} from './types.js'
import { Weights } from './weights.js'

export interface JobOptions extends CallOptions {
  /** With false, the call returns once the job is accepted; follow it with `client.job(id)`. */
  wait?: boolean
  idempotencyKey?: string
}

export interface SwapOptions extends CallOptions {
  /** By name, the table that it must have, or the swap gives CONFLICT. */
  ids?: Record<string, string>
  idempotencyKey?: string
}

export class Client {
  readonly #transport: Transport

  /** Any rank answers for the whole cluster. Given several, the client moves on from one that fails. */
  constructor(urls: string | readonly string[] = 'http://127.0.0.1:7700', options: ClientOptions = {}) {
    this.#transport = new Transport(typeof urls === 'string' ? urls.split(',') : urls, options)
  }

  cluster(options?: CallOptions): Promise<ClusterInfo> {
    return this.request('GET', '/v1/cluster', undefined, options)
  }

  table(name: string): Table {
    return new Table(this.#transport, name)
  }

  async tables(options?: CallOptions): Promise<TableInfo[]> {
    return (await this.request<{ items: TableInfo[] }>('GET', '/v1/tables', undefined, options)).items
  }

  features(tables: readonly string[], options: FeatureOptions = {}): Features {
    return new Features(this.#transport, tables, options)
  }

  /** Exchanges the tables under each pair of names at one instant, once however often it is retried. Gives each name's new id. */
  async swap(
    pairs: readonly (readonly [string, string])[],
    { ids, idempotencyKey, signal }: SwapOptions = {},
  ): Promise<Record<string, string>> {
    const call: Call = {
      method: 'POST',
      path: '/v1/swaps',
      body: jsonBody({ pairs, ids }),
      repeat: 'keyed',
      idempotencyKey,
      signal,
    }
    return (await this.#transport.json<{ ids: Record<string, string> }>(call, 'ids')).ids
  }

  region(name: string): Region {
    return new Region(this.#transport, name)
  }

  weights(name: string): Weights {
    return new Weights(this.#transport, name)
  }

  job(id: string): Job {
    return new Job(this.#transport, id)
  }

  /** Gives the succeeded job, or throws its error. It starts once, however often it is retried. */
  collective(request: CollectiveRequest, options: JobOptions = {}): Promise<JobInfo> {
    return this.#startJob('/v1/collectives', request, options)
  }

  /** As `collective`, for a batch of copies between regions. */
  transfer(request: TransferRequest, options: JobOptions = {}): Promise<JobInfo> {
    return this.#startJob('/v1/transfers', request, options)
  }

  /** Takes part in a collective as the rank of the first URL, and gives that rank's output. Never retried. */
  join<T extends Elements>(key: string, input: T, options: JoinOptions): Promise<T> {
    return join(this.#transport, key, input, options)
  }

  /** The same, on tensors in that rank's parts of regions. Gives the job's id. */
  joinByPlace(key: string, options: JoinOptions & JoinPlaces): Promise<string> {
    return joinByPlace(this.#transport, key, options)
  }

  /** Any JSON route. GET and PUT are retried; the others only when they never reached a rank. */
  request<T>(method: Call['method'], path: string, body?: unknown, { signal }: CallOptions = {}): Promise<T> {
    const repeat = method === 'GET' ? 'read' : method === 'PUT' ? 'safe' : 'unsent'
    return this.#transport.json({
      method,
      path,
      body: body === undefined ? body : jsonBody(body),
      repeat,
      signal,
    })
  }

  /** Closes the connections; requests in flight fail. An idle client does not keep a process alive. */
  close(): Promise<void> {
    return this.#transport.close()
  }

  #startJob(
    path: string,
    request: CollectiveRequest | TransferRequest,
    { wait = true, idempotencyKey, signal }: JobOptions,
  ): Promise<JobInfo> {
    const waitMs = wait ? (request.timeoutMs ?? DEFAULT_TIMEOUT_MS) : 0
    const body = jsonBody(request)
    return this.#transport.json<JobInfo>(
      {
        method: 'POST',
        path,
        query: { wait },
        body,
        repeat: 'keyed',
        idempotencyKey,
        waitMs,
        signal,
      },
      'state',
    )
  }
}
