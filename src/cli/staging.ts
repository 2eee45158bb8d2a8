// Imports and restores fill leased tables and then move them into place, so a table is whole or untouched.
import type { Client, Table, TableDefinition } from '../client/index.js'
import { HcomdError } from '../contract/errors.js'
import { type WholeTable, describeIfPresent, describeWhole } from './whole-table.js'
import { newStagingName } from '../contract/staging.js'

const LEASE_MS = 5000
const RENEWALS_PER_LEASE = 5
/** More staging tables at once have longer leases, so that renewing them stays cheap. */
const TABLES_PER_LEASE = 20

export function leaseRanOut(): HcomdError {
  const cause = `this command could not reach the cluster for ${LEASE_MS / 1000} s or more`
  return new HcomdError('TIMEOUT', `a staging table was dropped, by hand or because ${cause}; run it again`)
}

/** A table that is to become `target`. If this process dies, its lease removes it. */
export class Staging {
  readonly #timer: NodeJS.Timeout
  readonly #renewals = new Set<Promise<unknown>>()

  private constructor(
    readonly table: Table,
    readonly target: Table,
    readonly id: string,
    private readonly definition: TableDefinition,
  ) {
    this.#timer = setInterval(() => this.#renew(), definition.leaseMs! / RENEWALS_PER_LEASE)
  }

  /** `count` is of the staging tables that are filled together. */
  static async create(
    client: Client,
    name: string,
    definition: TableDefinition,
    count = 1,
  ): Promise<Staging> {
    const table = client.table(newStagingName(name))
    const leased = { ...definition, leaseMs: LEASE_MS * Math.ceil(count / TABLES_PER_LEASE) }
    return new Staging(table, client.table(name), (await table.create(leased)).id, leased)
  }

  /** Before it is moved: a renewal that arrived after that would make the table again. */
  async seal(): Promise<WholeTable> {
    await this.#stopRenewing()
    const staged = await describeWhole(this.table)
    if (staged.id !== this.id) throw leaseRanOut()
    return staged
  }

  /** If this fails, the lease removes the table. */
  async discard(): Promise<void> {
    await this.#stopRenewing()
    await this.table.drop().catch(() => {})
  }

  /** Runs `change`, which gives this table the target's name. If it throws, the error says whether it has. */
  async moveBy(change: () => Promise<unknown>, what: 'import' | 'restore'): Promise<void> {
    try {
      await change()
    } catch (thrown) {
      const error = HcomdError.from(thrown)
      const { code, message, facts } = error
      const refused = facts.outcome === undefined ? error.status < 500 : facts.outcome === 'none'
      const moved = refused ? false : await this.#wasMoved()
      if (moved) return
      if (code === 'NOT_FOUND') throw error
      const { name } = this.target
      const verdict =
        moved === false
          ? `The ${what} changed nothing: the rows were read, but could not be put in place as ${name}.`
          : `It is not known whether ${name} now holds the new rows: it does if GET /v1/tables/${name} gives the id ${this.id}.`
      throw new HcomdError(code, `${message}\n${verdict}`, {
        ...facts,
        outcome: moved === false ? 'none' : 'unknown',
      })
    }
  }

  /**
   * A renewal counts when it arrives, but its answer waits while a large table is being made, so none waits for the
   * one before. One that fails is let go: if the lease does run out, the writes or the check of the id say so.
   */
  #renew(): void {
    const renewal: Promise<unknown> = this.table
      .create(this.definition)
      .catch(() => {})
      .then(() => this.#renewals.delete(renewal))
    this.#renewals.add(renewal)
  }

  async #stopRenewing(): Promise<void> {
    clearInterval(this.#timer)
    await Promise.all(this.#renewals)
  }

  /**
   * Whether the move has happened, or undefined if the cluster does not say. One whose answer was lost may still be on
   * its way, so "no" needs this table to be gone: moves and drops are put in one order.
   */
  async #wasMoved(): Promise<boolean | undefined> {
    const isInPlace = async () => (await describeIfPresent(this.target))?.id === this.id
    try {
      if (await isInPlace()) return true
      await this.table.drop().catch(() => {})
      const gone = (await describeIfPresent(this.table))?.id !== this.id
      return (await isInPlace()) || (gone ? false : undefined)
    } catch {
      return undefined
    }
  }
}
