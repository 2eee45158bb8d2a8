import type { IncomingHttpHeaders } from 'node:http'
import {
  attachWeights,
  dropWeights,
  getWeights,
  listWeights,
  type PublishRequest,
  publishWeights,
  putWeights,
  readWeights,
  type VersionQuery,
} from '../schemas/weights.js'
import type { Jobs } from '../src/base/jobs/jobs.js'
import { HcomdError, quote } from '../src/contract/errors.js'
import { SAFETENSORS_TYPE } from '../src/contract/safetensors.js'
import { VERSION_HEADER } from '../src/contract/weights.js'
import type { VersionRequest, Weights } from '../src/services/weights/weights.js'
import { whenGone } from './http/answers.js'
import type { App } from './http/app.js'
import { JSON_TYPE, streamOf } from './http/bodies.js'
import { callerOf } from './http/connections.js'
import { answerWithJob, orchestrationOf, requireJobs } from './jobs.js'
import { visibleTo } from './rights.js'

const RANGE_NOT_SATISFIABLE = 416

function versionRequestOf(
  { name, version }: { name: string; version: string },
  query: VersionQuery,
): VersionRequest {
  return { name, version: version === 'latest' ? version : Number(version), ...query }
}

/** Empty if it is past the end. Undefined for the whole file, which is how HTTP lets a server answer several ranges. */
function rangeOf(
  headers: IncomingHttpHeaders,
  etag: string,
  bytes: number,
): [start: number, end: number] | undefined {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/i.exec(headers.range ?? '') ?? []
  if ((!first && !last) || (headers['if-range'] ?? etag) !== etag) return undefined
  if (!first) return [Math.max(0, bytes - Number(last)), bytes]
  if (last && Number(last) < Number(first)) return undefined
  return [Math.min(Number(first), bytes), last ? Math.min(Number(last) + 1, bytes) : bytes]
}

export function weightsRoutes(app: App, weights: Weights, jobs: Jobs): void {
  const one = '/v1/weights/:name'

  app.get('/v1/weights', { schema: listWeights }, async ({ token }) => ({
    items: visibleTo(token, await weights.list()),
  }))

  app.put(
    one,
    {
      schema: putWeights,
      // Every field has a default, so there need be no body.
      preValidation(request, _, done) {
        if (request.body === undefined) request.body = {}
        done()
      },
    },
    async ({ params, body }, reply) => {
      const { weights: status, created } = await weights.put(params.name, body)
      return reply.code(created ? 201 : 200).send(status)
    },
  )

  app.get(one, { schema: getWeights }, ({ params }) => weights.describe(params.name))

  app.delete(one, { schema: dropWeights }, async ({ params }, reply) => {
    await weights.drop(params.name)
    return reply.code(204).send(null)
  })

  app.post(
    `${one}/versions`,
    { schema: publishWeights, config: { rawBody: 'stream unless JSON' } },
    async ({ params, query, headers, mediaType, body, raw, token }, reply) => {
      const isJson = mediaType === JSON_TYPE
      const request = {
        timeoutMs: query.timeoutMs,
        ...orchestrationOf(query),
        ...(isJson && (body as PublishRequest)),
      }
      if (token.names) await requireJobs(token, jobs, request)
      const upload = isJson ? undefined : streamOf(raw)
      const id = await weights.publisher.publish(params.name, request, upload, headers['idempotency-key'])
      return answerWithJob(jobs, id, query.wait, reply)
    },
  )

  app.get(
    `${one}/versions/:version`,
    { schema: readWeights },
    async ({ params, query, headers, socket }, reply) => {
      const { version, image } = await weights.hold(versionRequestOf(params, query), callerOf(socket))
      try {
        const { bytes } = version
        const etag = `"${version.version}-${version.image.split('-')[1]}"`
        reply.headers({
          [VERSION_HEADER]: version.version,
          etag,
          'accept-ranges': 'bytes',
          'cache-control': 'no-cache',
        })
        if (headers['if-none-match']?.includes(etag)) return reply.code(304).send(undefined as never)
        const range = rangeOf(headers, etag, bytes)
        const [start, end] = range ?? [0, bytes]
        if (start === end) {
          reply.header('content-range', `bytes */${bytes}`)
          const detail = `the Range is ${quote(headers.range)}, but version ${version.version} has ${bytes} bytes`
          throw new HcomdError('OUT_OF_RANGE', detail, { status: RANGE_NOT_SATISFIABLE })
        }
        const stream = weights.read(image, start, end)
        whenGone(reply, () => stream.destroy())
        if (range) reply.code(206).header('content-range', `bytes ${start}-${end - 1}/${bytes}`)
        return reply
          .type(SAFETENSORS_TYPE)
          .header('content-length', end - start)
          .send(stream as never)
      } finally {
        void image.unpin()
      }
    },
  )

  app.post(`${one}/versions/:version/attach`, { schema: attachWeights }, ({ params, query, socket }) =>
    weights.attach(versionRequestOf(params, query), callerOf(socket)),
  )
}
