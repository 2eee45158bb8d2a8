import type { FastifyBaseLogger } from 'fastify'
import { type Bindings, levels } from 'pino'

/** A request's logger, made when it is first used: making one for every small lookup would cost it over 1%. */
export class LazyLogger {
  #made: FastifyBaseLogger | undefined

  constructor(
    private readonly parent: FastifyBaseLogger,
    private readonly bindings: Bindings,
  ) {}

  static {
    for (const method of [...Object.keys(levels.values), 'child'] as 'info'[]) {
      Object.assign(this.prototype, {
        [method](this: LazyLogger, ...args: [object]) {
          this.#made ??= this.parent.child(this.bindings)
          return this.#made[method](...args)
        },
      })
    }
  }
}
