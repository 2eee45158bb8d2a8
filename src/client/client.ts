import { Table } from './table.js'
import { type Call, type CallOptions, type ClientOptions, Transport, jsonBody } from './transport.js'
import type { ClusterInfo, TableInfo } from './types.js'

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

  /** Any JSON route. GET and PUT are retried; the others only when they never reached a rank. */
  request<T>(method: Call['method'], path: string, body?: unknown, { signal }: CallOptions = {}): Promise<T> {
    const repeat = method === 'GET' || method === 'PUT' ? 'safe' : 'unsent'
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
}
