import type { Entry } from './snapshot.js'

/** What a kind of entry needs on each rank. A kind that is only a definition needs none of it. */
export interface PartHooks<Spec, Part> {
  /** The ranks that must be up to create the entry, and that then hold a part of it. */
  ranksOf?(spec: Spec): readonly number[]
  /** On the keeper, for a new entry: its spec with what it left open. Throws if it cannot be made. */
  complete?(spec: Spec): Spec
  /** On the keeper, for a kind that can do with fewer: those that are to prepare it. Throws if they are too few. */
  creatorsOf?(spec: Spec): readonly number[]
  /** On the keeper, once they have, and once the entry is gone or was not made after all. */
  beforeCommit?(entry: Entry<Spec>, ranks: readonly number[]): Promise<void>
  afterDrop?(id: string): Promise<void>
  create?(entry: Entry<Spec>): Promise<Part>
  /** For an entry that this process did not create. Undefined means that the part is lost. */
  restore?(entry: Entry<Spec>): Promise<Part | undefined>
  /** Whether a `put` of `again` is harmless beside `stored`. By default they must be equal. */
  repeats?(stored: Spec, again: Spec): boolean
  /** On the keeper: the spec with `fields` changed. Throws if they do not suit it. */
  patch?(spec: Spec, fields: unknown): Spec
  /** Allocates what a patched spec will need, before it is committed. */
  grow?(part: Part, spec: Spec): Promise<void>
  /** As a new catalog takes effect, for each entry that stays. */
  update?(part: Part, spec: Spec): void
  /** Frees memory, and leaves what is on disk. */
  release?(part: Part): Promise<void>
  /** Deletes what is on disk. May be repeated. */
  erase?(id: string): Promise<void>
}

/** This rank's parts of one kind of entry, by id. */
export class Parts<Spec = unknown, Part = unknown> {
  readonly #parts = new Map<string, Part>()
  readonly #creating = new Map<string, Promise<void>>()

  constructor(
    readonly hooks: PartHooks<Spec, Part>,
    private readonly rank: number,
  ) {}

  get(id: string): Part | undefined {
    return this.#parts.get(id)
  }

  async create(entry: Entry<Spec>): Promise<void> {
    while (this.#creating.has(entry.id)) await this.#creating.get(entry.id)
    if (this.#parts.has(entry.id)) return this.hooks.grow?.(this.#parts.get(entry.id)!, entry.spec)
    if (!this.hooks.create) return
    const creating = this.hooks.create(entry).then((part) => void this.#parts.set(entry.id, part))
    this.#creating.set(
      entry.id,
      creating.catch(() => {}).finally(() => this.#creating.delete(entry.id)),
    )
    await creating
  }

  async restore(entry: Entry<Spec>): Promise<void> {
    if (this.#parts.has(entry.id) || !this.hooks.ranksOf?.(entry.spec).includes(this.rank)) return
    const part = await this.hooks.restore?.(entry)
    if (part !== undefined) this.#parts.set(entry.id, part)
  }

  update({ id, spec }: Entry<Spec>): void {
    if (this.#parts.has(id)) this.hooks.update?.(this.#parts.get(id)!, spec)
  }

  async release(id: string): Promise<void> {
    while (this.#creating.has(id)) await this.#creating.get(id)
    const part = this.#parts.get(id)
    this.#parts.delete(id)
    if (part !== undefined) await this.hooks.release?.(part)
  }

  async erase(id: string): Promise<void> {
    await this.release(id)
    await this.hooks.erase?.(id)
  }
}
