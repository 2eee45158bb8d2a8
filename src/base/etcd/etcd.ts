// etcd, through its JSON gateway. Every read is linearizable, and every call goes on to the next member if one fails.
import { createRequire } from 'node:module'
import type * as Undici from 'undici'
import { HcomdError, quote } from '../../contract/errors.js'
import { Limiter } from '../serial.js'
import { type Range, type Reply, isWellFormed } from './replies.js'

export interface EtcdSettings {
  urls: URL[]
  /** Before every key of this cluster. */
  prefix: string
  /** PEM. */
  tls: { ca?: string; cert?: string; key?: string }
  login?: { name: string; password: string }
}

export interface Stored {
  value: Buffer
  /** Of its last change. */
  revision: number
}

/** Trying again will not help until somebody changes a setting. */
export class EtcdRefusal extends Error {}

const TRY_MS = 1000
/** etcd hashes the password, which takes long. */
const LOGIN_MS = 5000
const CALLS_AT_ONCE = 32
const PAGE_KEYS = 2000
const TLS_FAILURE = /CERT|SIGNATURE|SSL|TLS|EPROTO/

export function foreignValue(what: string): HcomdError {
  const cause = new EtcdRefusal(`${what} under --etcd-prefix is not as hcomd writes it`)
  return new HcomdError('RANK_UNAVAILABLE', `etcd cannot be used: ${cause.message}`, {}, { cause })
}

function base64(text: string | Buffer): string {
  return Buffer.from(text).toString('base64')
}

function storedIn({ kvs: [first] = [] }: Range): Stored | undefined {
  return first && { value: Buffer.from(first.value ?? '', 'base64'), revision: Number(first.mod_revision) }
}

export class Etcd {
  /** The latest that it has shown. */
  revision = 0
  /** Why the last call failed, if it did. */
  trouble: string | undefined
  #distrust: string | undefined
  #current = 0
  #token: Promise<string> | undefined
  #agent: Undici.Agent | undefined
  readonly #limiter = new Limiter(CALLS_AT_ONCE)

  constructor(readonly settings: EtcdSettings) {
    this.useTls(settings.tls)
  }

  useTls(tls: EtcdSettings['tls']): void {
    // Late, so that a rank without etcd does not load it.
    const { Agent } = createRequire(import.meta.url)('undici') as typeof Undici
    void this.#agent?.close()
    this.#agent = new Agent({ connect: { ...tls, timeout: TRY_MS } })
  }

  /** With `keysOnly`, the value is empty. */
  async get(key: string, keysOnly = false): Promise<Stored | undefined> {
    return storedIn(await this.#call('kv/range', { key: this.#keyOf(key), keys_only: keysOnly }))
  }

  /** `folder` ends in a slash. Gives what in it has changed after the revision `since`, by key. */
  async list(folder: string, since = 0): Promise<Map<string, Stored>> {
    const all = new Map<string, Stored>()
    const prefixBytes = Buffer.byteLength(this.settings.prefix)
    for (let from: string | undefined = folder; from !== undefined;) {
      const page = await this.#call('kv/range', {
        ...this.#rangeOf(folder),
        key: this.#keyOf(from),
        limit: PAGE_KEYS,
        // With a filter, etcd reads the whole range for each page.
        min_mod_revision: since > 0 ? String(since + 1) : undefined,
      })
      for (const each of page.kvs ?? []) {
        from = Buffer.from(each.key, 'base64').toString('utf8', prefixBytes)
        all.set(from, storedIn({ kvs: [each] })!)
      }
      from = page.more ? `${from}\0` : undefined
    }
    return all
  }

  /** Stores the value if the key has that revision, or with 0 is absent. Gives what it has afterwards. If it throws, it may land yet. */
  async swap(name: string, revision: number, value: string | Buffer): Promise<Stored | undefined> {
    const key = this.#keyOf(name)
    const reply = await this.#call('kv/txn', {
      compare: [{ key, target: 'MOD', result: 'EQUAL', mod_revision: String(revision) }],
      success: [{ request_put: { key, value: base64(value) } }],
      failure: [{ request_range: { key } }],
    })
    if (!reply.succeeded) return storedIn(reply.responses[0]!.response_range)
    return { value: Buffer.from(value), revision: Number(reply.header.revision) }
  }

  async deleteAll(folder: string): Promise<void> {
    await this.#call('kv/deleterange', this.#rangeOf(folder))
  }

  /** From now on it counts as out of reach. Gives the error that every call has. */
  distrust(reason: string): HcomdError {
    this.#distrust ??= `${reason}. Stop every rank, empty ${quote(this.settings.prefix)} in etcd, and start them again`
    return this.#failure(this.#distrust)
  }

  #keyOf(name: string): string {
    return base64(this.settings.prefix + name)
  }

  /** "0" is the character after the slash. */
  #rangeOf(folder: string): object {
    return { key: this.#keyOf(folder), range_end: this.#keyOf(`${folder.slice(0, -1)}0`) }
  }

  #failure(reason: string, cause?: unknown): HcomdError {
    this.trouble = reason
    return new HcomdError('RANK_UNAVAILABLE', `etcd cannot be used: ${reason}`, {}, { cause })
  }

  #call(path: string, body: object): Promise<Reply> {
    const { urls } = this.settings
    return this.#limiter.run(async () => {
      for (let tries = 1; ; tries++) {
        if (this.#distrust) throw this.#failure(this.#distrust)
        const [at, floor] = [this.#current, this.revision]
        try {
          const reply = await this.#postLoggedIn(urls[at]!, path, body)
          if (!isWellFormed(reply, path === 'kv/txn')) throw new Error('its reply is not that of etcd')
          const revision = Number(reply.header.revision ?? 0)
          if (revision < floor) throw this.distrust('it has gone back in time')
          this.revision = Math.max(this.revision, revision)
          this.trouble = undefined
          return reply
        } catch (error) {
          if (at === this.#current) this.#current = (at + 1) % urls.length
          if (error instanceof HcomdError) throw error
          if (tries >= urls.length)
            throw this.#failure(`${urls[at]!.origin}: ${(error as Error).message}`, error)
        }
      }
    })
  }

  /** A token lasts for minutes, and a member that restarts forgets it. */
  async #postLoggedIn(url: URL, path: string, body: object): Promise<Reply> {
    const { login } = this.settings
    if (!login) return this.#post(url, path, body, TRY_MS)
    const isNew = this.#token === undefined
    const token = (this.#token ??= this.#post(url, 'auth/authenticate', login, LOGIN_MS).then(
      ({ token }) => token,
    ))
    const forget = () => void (this.#token === token && (this.#token = undefined))
    token.catch(forget)
    try {
      return await this.#post(url, path, body, TRY_MS, await token)
    } catch (error) {
      if (!(error instanceof EtcdRefusal)) throw error
      forget()
      if (isNew) throw error
      return this.#postLoggedIn(url, path, body)
    }
  }

  async #post(
    { origin }: URL,
    path: string,
    body: object,
    timeoutMs: number,
    token?: string,
  ): Promise<Reply> {
    const { statusCode, body: answer } = await this.#agent!.request({
      origin,
      path: `/v3/${path}`,
      method: 'POST',
      // Without a leader a member then fails at once, and not after 7 s.
      headers: { 'grpc-metadata-hasleader': 'true', authorization: token },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(timeoutMs),
    }).catch((error: NodeJS.ErrnoException) => {
      throw TLS_FAILURE.test(error.code ?? '') ? new EtcdRefusal(error.message.trim()) : error
    })
    const text = await answer.text()
    if (statusCode === 200) return JSON.parse(text) as Reply
    const isRefusal = [400, 401, 403, 404].includes(statusCode)
    throw new (isRefusal ? EtcdRefusal : Error)(`status ${statusCode}, ${quote(text)}`)
  }
}
