import {
  attachRegion,
  dropRegion,
  getRegion,
  listRegions,
  putRegion,
  readRegion,
  resetRegion,
  resetRegionPart,
  writeRegion,
} from '../schemas/regions.js'
import { limits } from '../src/contract/limits.js'
import type { Regions } from '../src/services/regions/regions.js'
import { readStream, writeStream } from '../src/services/regions/streams.js'
import { whenGone } from './http/answers.js'
import { RAW_TYPE, streamOf } from './http/bodies.js'
import type { App } from './http/app.js'
import { visibleTo } from './rights.js'

export function regionRoutes(app: App, regions: Regions): void {
  app.get('/v1/regions', { schema: listRegions }, ({ token }) => ({
    items: visibleTo(token, regions.list()),
  }))

  app.put('/v1/regions/:name', { schema: putRegion }, async ({ params, body }, reply) => {
    const { region, created } = await regions.put(params.name, body)
    return reply.code(created ? 201 : 200).send(region)
  })

  app.get('/v1/regions/:name', { schema: getRegion }, ({ params }) => regions.describe(params.name))

  app.delete('/v1/regions/:name', { schema: dropRegion }, async ({ params }, reply) => {
    await regions.drop(params.name)
    return reply.code(204).send(null)
  })

  app.post('/v1/regions/:name/attach', { schema: attachRegion }, ({ params }) => regions.attach(params.name))

  const part = '/v1/regions/:name/ranks/:rank'

  app.post('/v1/regions/:name/reset', { schema: resetRegion }, async ({ params }) => ({
    ranks: await regions.reset(params.name),
  }))

  app.post(`${part}/reset`, { schema: resetRegionPart }, async ({ params }) => ({
    ranks: await regions.reset(params.name, params.rank),
  }))

  app.put(
    part,
    { schema: writeRegion, config: { rawBody: 'stream' } },
    async ({ params, query, raw }, reply) => {
      const place = { region: params.name, rank: params.rank, offset: query.offset }
      const { body, bytes } = streamOf(raw)
      await writeStream(regions, place, body, bytes)
      return reply.code(204).send(null)
    },
  )

  app.get(part, { schema: readRegion }, async ({ params, query, raw }, reply) => {
    const place = { region: params.name, rank: params.rank, offset: query.offset }
    const { length, stream } = await readStream(regions, place, query.length)
    whenGone(reply, () => stream.destroy())
    raw.setTimeout(limits.bodyIdleMs)
    return reply
      .type(RAW_TYPE)
      .header('content-length', length)
      .send(stream as never)
  })
}
