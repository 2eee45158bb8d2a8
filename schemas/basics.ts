// The values that every resource uses. Ajv fills in no defaults: `default` here only documents them.
import { type Static, type TObject, type TProperties, type TSchema, type TSchemaOptions, Type } from 'typebox'
import { errorCatalogue } from '../src/contract/errors.js'
import { limits } from '../src/contract/limits.js'

/** For what clients send: an unknown field is refused. Replies may gain fields, so they use Type.Object. */
export function Strict<Properties extends TProperties>(
  properties: Properties,
  options?: TSchemaOptions,
): TObject<Properties> {
  return Type.Object(properties, { ...options, additionalProperties: false })
}

/** The schema of a whole collection. */
export function Items<Item extends TSchema>(item: Item): TObject<{ items: Type.TArray<Item> }> {
  return Type.Object({ items: Type.Array(item) })
}

// Where a schema has a `title`, a refusal says "it must be <title>" in place of Ajv's own words.
export const Name = Type.String({
  pattern: `^[A-Za-z0-9_][A-Za-z0-9_.-]{0,${limits.nameCharacters - 1}}$`,
  title: `a name of at most ${limits.nameCharacters} letters, digits, "_", "." and "-" that starts with no "." or "-"`,
})
export const Named = Strict({ name: Name })
export const Rank = Type.Integer({ minimum: 0, maximum: limits.worldSize - 1 })
export const Size = Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER })
export const Float = Type.Union([Type.Number(), Type.Enum(['NaN', 'Infinity', '-Infinity'])], {
  title: 'a number, "NaN", "Infinity" or "-Infinity"',
})
export const Binary = Type.Unsafe<Buffer>({ type: 'string', format: 'binary' })
export const NoContent = Type.Null({ description: 'Done' })

export const IdempotencyKey = Type.String({ minLength: 1, maxLength: limits.idempotencyKeyCharacters })
export const IdempotencyHeaders = Type.Object({ 'idempotency-key': Type.Optional(IdempotencyKey) })

export const Problem = Type.Object(
  {
    type: Type.String({ description: '`urn:hcomd:error:` and the code' }),
    status: Type.Integer(),
    title: Type.String(),
    code: Type.Enum(Object.keys(errorCatalogue) as (keyof typeof errorCatalogue)[]),
    detail: Type.String({ description: 'The cause and the remedy, for people' }),
    retryable: Type.Boolean(),
    ranks: Type.Optional(Type.Array(Type.Integer(), { description: 'The ranks at fault' })),
    jobId: Type.Optional(Type.String()),
    outcome: Type.Optional(
      Type.Enum(['none', 'partial', 'unknown'], { description: 'How much of a write landed' }),
    ),
    hcclResult: Type.Optional(Type.Integer()),
  },
  { description: 'An error' },
)
export type Problem = Static<typeof Problem>
