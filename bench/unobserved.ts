// Preloaded into a rank, this takes metrics and request logging off its requests, as the baseline for their cost.
import { subscribe } from 'node:diagnostics_channel'
import type { FastifyInstance } from 'fastify'
import { Series } from '../src/services/metrics/durations.js'

Series.prototype.observe = () => {}

subscribe('fastify.initialization', (message) => {
  const { fastify } = message as { fastify: FastifyInstance }
  const addHook = Reflect.get(fastify, 'addHook')
  fastify.addHook = function (this: FastifyInstance, ...args: unknown[]) {
    return args[0] === 'onResponse' ? this : (Reflect.apply(addHook, this, args) as FastifyInstance)
  }
  fastify.setChildLoggerFactory((logger) => logger)
  fastify.setChildLoggerFactory = () => fastify
})
