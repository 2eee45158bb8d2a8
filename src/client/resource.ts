import { type CallOptions, type Transport, jsonBody } from './transport.js'

/** A table, a region or weights, by name. Making one sends nothing, and it need not exist yet. */
export abstract class Resource<
  Definition,
  Created extends { id: string },
  Info extends { id: string } = Created,
> {
  protected readonly path: string
  readonly #transport: Transport

  protected constructor(
    transport: Transport,
    kind: 'tables' | 'regions' | 'weights',
    readonly name: string,
  ) {
    this.path = `/v1/${kind}/${encodeURIComponent(name)}`
    this.#transport = transport
  }

  /** Not a field, or printing this would show the token. */
  protected get transport(): Transport {
    return this.#transport
  }

  /** Changes nothing when it exists with the same definition. */
  create(definition: Definition, { signal }: CallOptions = {}): Promise<Created> {
    const body = jsonBody(definition)
    return this.transport.json<Created>(
      { method: 'PUT', path: this.path, body, repeat: 'safe', signal },
      'id',
    )
  }

  describe({ signal }: CallOptions = {}): Promise<Info> {
    return this.transport.json<Info>({ method: 'GET', path: this.path, repeat: 'read', signal }, 'id')
  }

  async drop({ signal }: CallOptions = {}): Promise<void> {
    await this.transport.done({ method: 'DELETE', path: this.path, repeat: 'unsent', signal })
  }
}
