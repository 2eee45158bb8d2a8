// Ajv as the contract wants it: bodies are never altered, and a refusal gives the value and its place.
import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv'
import type { FastifyServerOptions } from 'fastify'
import type { Static, TSchema } from 'typebox'
import { Strict } from '../../schemas/basics.js'
import { type HcomdError, invalid, quote } from '../../src/contract/errors.js'
import type { App } from './app.js'

// The schemas are our own, and checking them against the meta-schema would slow every start.
const options = {
  verbose: true,
  validateSchema: false,
  meta: false,
  validateFormats: false,
  strictTypes: false,
}
const exact = new Ajv(options)
/** A URL's values are all text. */
const coercing = new Ajv({ ...options, coerceTypes: true })

const PART_NAMES: Record<string, [whole: string, member: string]> = {
  body: ['the body', 'field'],
  querystring: ['the query', 'query parameter'],
  params: ['the path', 'path parameter'],
  headers: ['the headers', 'header'],
}

function ruleOf({ keyword, params, message, parentSchema }: ErrorObject): string {
  if (typeof parentSchema?.title === 'string') return `must be ${parentSchema.title}`
  return keyword === 'enum' ? `must be one of ${(params.allowedValues as string[]).join(', ')}` : message!
}

function refusalOf(errors: ErrorObject[], part: string): HcomdError {
  // A union lists its branches' errors and then its own, which says more unless a branch got further.
  const error = errors.reduce((best, next) =>
    next.instancePath.length >= best.instancePath.length ? next : best,
  )
  const [whole, member] = PART_NAMES[part]!
  const path = error.instancePath
    .replace(/\/(\d+)(?=\/|$)/g, '[$1]')
    .replaceAll('/', '.')
    .replace(/^\./, '')
  const place = path || whole
  if (error.keyword === 'required')
    return invalid(`${place} lacks the ${member} "${String(error.params.missingProperty)}"`)
  if (error.keyword !== 'additionalProperties')
    return invalid(`${place} is ${quote(error.data)}; it ${ruleOf(error)}`)
  const known = Object.keys((error.parentSchema?.properties ?? {}) as object).join(', ') || 'none'
  return invalid(
    `${place} has the unknown ${member} ${quote(error.params.additionalProperty)}; it takes ${known}`,
  )
}

/** Ajv coerces "Infinity" to an integer, and then skips its bounds. */
function refusalOfInfinity(values: unknown): HcomdError | undefined {
  const endless = Object.entries(values ?? {}).find(([, value]) => value === Infinity || value === -Infinity)
  return endless && invalid(`${endless[0]} is ${String(endless[1])}; it must be a whole number`)
}

/** Compiled on first use: most ranks never see most routes. */
function validatorOf(schema: object, part: string): (value: unknown) => HcomdError | undefined {
  let validate: ValidateFunction | undefined
  return (value) => {
    validate ??= (part === 'body' ? exact : coercing).compile(schema)
    if (!validate(value)) return refusalOf(validate.errors!, part)
    return part === 'body' ? undefined : refusalOfInfinity(value)
  }
}

/** For a body that does not come through a route's schema, such as a WebSocket message. */
export function bodyChecker<Schema extends TSchema>(schema: Schema): (value: unknown) => Static<Schema> {
  const validate = validatorOf(schema, 'body')
  return (value) => {
    const error = validate(value)
    if (error) throw error
    return value as Static<Schema>
  }
}

/** In place of Fastify's own, which it would load at every start. Reply schemas only give types and documentation. */
export const noCompilers = {
  compilersFactory: { buildValidator: () => () => () => true, buildSerializer: () => () => JSON.stringify },
} as unknown as FastifyServerOptions['schemaController']

export function validateStrictly(app: App): void {
  const noQuery = Strict({})
  app.addHook('onRoute', (route) => {
    if (route.url.startsWith('/v1/')) route.schema = { querystring: noQuery, ...route.schema }
  })
  app.setValidatorCompiler(({ schema, httpPart }) => {
    if ((schema as { format?: string }).format === 'binary') return () => true
    const validate = validatorOf(schema, httpPart!)
    return (value) => {
      const error = validate(value)
      return error ? { error } : true
    }
  })
}
