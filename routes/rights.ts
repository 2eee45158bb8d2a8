// What each operation needs of a token, and the check of that. HTTP, /v1/rpc and KServe all come here.
import type { FastifyBaseLogger } from 'fastify'
import { namesOfJob, reaches } from '../src/base/rights/reach.js'
import { type Access, type Token, accessLevels } from '../src/base/rights/tokens.js'
import { WORLD_GROUP } from '../src/contract/collectives.js'
import { HcomdError, quote } from '../src/contract/errors.js'

/** A request's body or query. Nothing has checked it yet, so a name that is no string is passed over, for the schema to refuse. */
type Fields = Partial<Record<string, unknown>>

interface Right {
  access: Access | 'open'
  /** Beside the `name` in its path. */
  names?: (fields: Fields) => unknown[]
  /** The regions that a read writes to. */
  outputs?: (fields: Fields) => unknown[]
  /** It changes the catalog, and is logged. */
  changes?: true
}

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : [value])
const fieldOf = (name: string) => (value: unknown) => (value as Fields | null | undefined)?.[name]
const regionsOf = (...places: unknown[]) => places.flatMap(listOf).map(fieldOf('region'))
const areTexts = (value: unknown) => typeof value === 'string'

const tables = ({ tables }: Fields) => (typeof tables === 'string' ? tables.split(',') : listOf(tables))
const pairs = ({ pairs }: Fields) => listOf(pairs).flatMap(listOf)
const group = ({ group }: Fields) => [group ?? WORLD_GROUP]
const output = ({ output, outputRegion }: Fields) => [...regionsOf(output), outputRegion]
const lookups = ({ lookups }: Fields) => listOf(lookups).map(fieldOf('table'))
const outputs = ({ lookups }: Fields) => regionsOf(listOf(lookups).map(fieldOf('output')))
const join = (fields: Fields) => [...group(fields), fields.inputRegion, fields.outputRegion]
const transfer = ({ items }: Fields) =>
  regionsOf(...['local', 'remote'].map((end) => listOf(items).map(fieldOf(end))))
const collective = ({ op, group, input, output, tensors }: Fields) =>
  namesOfJob({
    group: group as string | undefined,
    regions: op === 'barrier' ? [] : regionsOf(input, output, tensors).filter(areTexts),
  })

const each = (right: Right, operations: string) =>
  operations.split(/\s+/).map((operation): [string, Right] => [operation, right])

/** A job, a message or a snapshot that is named by its id is checked by the names that it has. Lists leave out what is not reached. */
export const rights = new Map<string, Right>([
  ...each({ access: 'open' }, 'getHealth getReadiness getServerLiveness getServerReadiness'),
  ...each(
    { access: 'read' },
    `getMetrics getCluster getLimits getDevice listEngines watchEvents callOverSocket listAttachments listJobs getJob
    listTables getTable findNearest scanRows readSnapshotPage renewSnapshot releaseSnapshot
    listRegions getRegion readRegion listWeights getWeights readWeights attachWeights listGroups getGroup getFusion
    getServer listModels getModel getModelConfig getModelReadiness infer
    getModelVersion getModelConfigVersion getModelReadinessVersion inferVersion`,
  ),
  ['lookUp', { access: 'read', outputs: output }],
  ['lookUpMany', { access: 'read', names: lookups, outputs }],
  ...each({ access: 'read', names: tables }, 'lookUpFeatures takeSnapshot'),
  ['planCollective', { access: 'read', names: collective }],
  ['planFusion', { access: 'read', names: group }],

  ...each(
    { access: 'write' },
    'writeRows deleteRows loadRows writeRegion attachRegion resetRegion resetRegionPart cancelJob',
  ),
  ['publishWeights', { access: 'write', changes: true, names: ({ region }) => [region] }],
  ['applyFeatureGradients', { access: 'write', names: tables }],
  ['startCollective', { access: 'write', names: collective }],
  ['startTransfer', { access: 'write', names: transfer }],
  ['joinCollective', { access: 'write', names: join }],
  ...each({ access: 'write', names: group }, 'sendMessage probeMessage'),
  ['receiveMessage', { access: 'write', names: (fields) => (fields.id === undefined ? group(fields) : []) }],

  ...each(
    { access: 'admin', changes: true },
    'putTable patchTable dropTable discardLost putRegion dropRegion putWeights dropWeights putGroup dropGroup putFusion',
  ),
  ['renameTable', { access: 'admin', changes: true, names: ({ to }) => [to] }],
  ...each({ access: 'admin', changes: true, names: pairs }, 'swapTables renameTables'),
])

function namesIn({ names, outputs }: Right, name: string | undefined, fields: Fields | undefined): string[] {
  return [name, ...((fields && names?.(fields)) ?? []), ...((fields && outputs?.(fields)) ?? [])].filter(
    areTexts,
  )
}

/** Whether `requireRight` needs the request's fields. */
export function readsFields(operation: string): boolean {
  const { names, outputs } = rights.get(operation)!
  return (names ?? outputs) !== undefined
}

export function requireReach(token: Token, names: readonly string[]): void {
  const stranger = names.find((name) => !reaches(token.names, name))
  if (stranger !== undefined)
    throw new HcomdError('FORBIDDEN', `the token ${quote(token.name)} does not reach ${quote(stranger)}`)
}

/** `name` is that of the path. Without `fields`, as before a body is read, it checks what it can. */
export function requireRight(
  token: Token,
  operation: string,
  name: string | undefined,
  fields?: Fields,
): void {
  const right = rights.get(operation)!
  const writesOutput = token.access === 'read' && fields && right.outputs?.(fields).some(areTexts)
  const access = writesOutput ? 'write' : right.access
  if (accessLevels.indexOf(token.access) < accessLevels.indexOf(access as Access))
    throw new HcomdError(
      'FORBIDDEN',
      `the token ${quote(token.name)} has ${token.access} access, and this needs ${access}`,
    )
  if (token.names) requireReach(token, namesIn(right, name, fields))
}

/** After a request that succeeded. */
export function logChange(
  log: FastifyBaseLogger,
  token: Token,
  operation: string,
  line: string,
  name: string | undefined,
  fields: Fields,
): void {
  const right = rights.get(operation)!
  if (right.changes) log.info({ token: token.name || undefined, names: namesIn(right, name, fields) }, line)
}

/** For a list. */
export function visibleTo<Item extends { name: string }>({ names }: Token, items: Item[]): Item[] {
  return items.filter(({ name }) => reaches(names, name))
}
