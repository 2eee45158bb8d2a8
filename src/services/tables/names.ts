// From a call's names to its tables. They are resolved at one instant, so a swap comes before all or after all.
import { HcomdError, invalid, quote } from '../../contract/errors.js'
import { type LocalTable, type TableCollection, localTable } from './local-table.js'

export interface Names {
  names: readonly string[]
  /** A condition: the tables that the names must have. */
  ids?: readonly string[]
  /** Of a write. */
  idempotencyKey?: string
}

export class NameResolver {
  /** See `Deliveries.knowledgeOf`. */
  constructor(
    private readonly tables: TableCollection,
    private readonly knowledgeOf: (tables: LocalTable[], key: string) => Promise<(boolean | undefined)[]>,
  ) {}

  /** If a table is replaced before `use` is done, `use` starts over on the new ones. */
  async on<T>(call: Names, use: (tables: LocalTable[]) => Promise<T>): Promise<T> {
    const { names, ids: wanted } = call
    if (wanted && wanted.length !== names.length)
      throw invalid(
        `there are ${names.length} tables and ${wanted.length} table ids; send one id per table, with commas`,
      )
    for (;;) {
      const ids = names.map((name) => this.tables.get(name).id)
      const hasMoved = () => names.some((name, at) => this.tables.find(name)?.id !== ids[at])
      const differing = wanted?.findIndex((id, at) => id !== ids[at]) ?? -1
      if (differing >= 0) {
        const earlier = await this.#tablesOfEarlierTry(call)
        if (earlier) return use(earlier)
        // The caller may have its ids from a rank that has heard of a swap first.
        if (this.tables.mayLag) await this.tables.catchUp()
        if (hasMoved()) continue
        throw new HcomdError(
          'CONFLICT',
          `${names[differing]} is the table ${ids[differing]} by now, not ${quote(wanted![differing])}`,
        )
      }
      try {
        return await use(ids.map((id) => localTable(this.tables, id)))
      } catch (error) {
        if (!(error instanceof HcomdError) || error.code !== 'NOT_FOUND') throw error
        // The tables that stay would get their share a second time.
        if (names.length > 1 && (error.facts.outcome ?? 'none') !== 'none' && !call.idempotencyKey)
          throw error
        if (!hasMoved()) await this.tables.catchUp()
        if (!hasMoved()) throw error
      }
    }
  }

  /** A write whose condition held at its first try is finished there, since CONFLICT would say that none of it landed. */
  async #tablesOfEarlierTry({ ids, idempotencyKey }: Names): Promise<LocalTable[] | undefined> {
    const tables = ids!.map((id) => this.tables.partOf(id))
    if (idempotencyKey === undefined || !tables.every((table) => table !== undefined)) return undefined
    const knowledge = await this.knowledgeOf(tables, idempotencyKey)
    if (knowledge.includes(true)) return tables
    if (!knowledge.includes(undefined)) return undefined
    const detail =
      'the names have other tables by now, and a shard that may have had this write did not answer; retry'
    throw new HcomdError('RANK_UNAVAILABLE', detail, { outcome: 'unknown' })
  }
}
