// What `hcomd backup` and `hcomd restore` are made of: snapshots, loads of stored rows, and renames at one instant.
import { type Static, Type } from 'typebox'
import { limits } from '../src/contract/limits.js'
import { SAFETENSORS_TYPE } from '../src/contract/safetensors.js'
import { Binary, Name, Named, NoContent, Rank, Size, Strict } from './basics.js'
import { ReadHeaders } from './rows.js'
import { SwapRequest, TableDefinition } from './tables.js'

const tags = ['Backups']
const storedRows = { [SAFETENSORS_TYPE]: { schema: Binary } }
const SnapshotId = Type.String({ pattern: '^[0-9a-f]{16}$', title: 'the id of a snapshot' })
const Identified = Strict({ id: SnapshotId })

export const SnapshotInfo = Type.Object({
  id: Type.String(),
  takenAt: Type.String({ format: 'date-time' }),
  tables: Type.Array(
    Type.Object({ name: Type.String(), definition: TableDefinition, rowCount: Type.Integer() }),
  ),
  ranks: Type.Array(Type.Object({ rank: Type.Integer(), rowCount: Type.Integer() }), {
    description: "How many rows each rank's pages have in all",
  }),
})
export type SnapshotInfo = Static<typeof SnapshotInfo>

export const takeSnapshot = {
  operationId: 'takeSnapshot',
  summary: 'Hold tables as they are at one instant, to be read once',
  description: 'Writes wait for a moment, and then go on. Every rank must be up.',
  tags,
  body: Strict({
    tables: Type.Optional(
      Type.Array(Name, {
        minItems: 1,
        maxItems: limits.catalogEntriesPerKind,
        description: 'By default all that have no leaseMs',
      }),
    ),
  }),
  response: { 201: SnapshotInfo },
}

export const readSnapshotPage = {
  operationId: 'readSnapshotPage',
  summary: "Read the next of a rank's pages of a snapshot",
  description:
    'Stored rows of the table that its metadata names. Pages are read in order from 0; only the latest can be read again.',
  tags,
  params: Strict({ id: SnapshotId, rank: Rank, page: Size }),
  response: { 200: { description: 'One page', content: storedRows } },
}

export const renewSnapshot = {
  operationId: 'renewSnapshot',
  summary: 'Keep a snapshot for snapshotIdleMs more',
  tags,
  params: Identified,
  response: { 204: NoContent },
}

export const releaseSnapshot = {
  operationId: 'releaseSnapshot',
  summary: 'Let go of a snapshot',
  tags,
  params: Identified,
  response: { 204: NoContent },
}

export const loadRows = {
  operationId: 'loadRows',
  summary: 'Set rows as they are stored, with their optimizer state and times',
  description: "The body is a snapshot's page of a table with the same definition. Harmless to repeat.",
  tags,
  params: Named,
  headers: ReadHeaders,
  body: { content: storedRows },
  response: { 200: Type.Object({ written: Type.Integer() }) },
}

export const renameTables = {
  operationId: 'renameTables',
  summary: 'Rename several tables, all at one instant',
  description: "Each pair is a table's name and its new one, which may be a name that another pair frees.",
  tags,
  body: Strict({ ...SwapRequest.properties, replace: Type.Optional(Type.Boolean({ default: false })) }),
  response: { 204: NoContent },
}
