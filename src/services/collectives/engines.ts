import type { EngineList } from '../../../schemas/engines.js'
import type { EngineName } from '../../contract/collectives.js'
import { HcomdError } from '../../contract/errors.js'
import type { Engine, Proposal } from './engine.js'

/** The engines that this rank has started. The first is the cluster's default. */
export class Engines {
  constructor(private readonly engines: readonly Engine[]) {}

  get(name: EngineName | undefined): Engine {
    const engine = this.engines.find((each) => name === undefined || each.name === name)
    if (engine) return engine
    throw new HcomdError(
      'UNSUPPORTED',
      `the ${name} engine is not running; start the ranks with --engine ${name}`,
    )
  }

  list(): EngineList {
    return {
      items: this.engines.map(({ name, capabilities }, at) => ({ name, default: at === 0, ...capabilities })),
    }
  }

  /** Holds a job against the engine's capability table, and has the engine choose its algorithm. */
  admit(name: EngineName | undefined, proposal: Proposal): { engine: EngineName; algorithm: string } {
    const engine = this.get(name)
    const { ops, locations, algorithms } = engine.capabilities
    const { op, dtype, reduction, algorithm } = proposal
    const refuse = (what: string): never => {
      throw new HcomdError('UNSUPPORTED', `the ${engine.name} engine ${what}; see /v1/engines`)
    }
    const support = ops[op] ?? refuse(`has no ${op}`)
    const dtypes = support.reduce ? (support.reduce[reduction] ?? []) : support.dtypes
    if (op !== 'barrier' && !dtypes.includes(dtype)) {
      const subject = support.reduce ? `${op} with ${reduction}` : op
      refuse(
        dtypes.length > 0 ? `runs ${subject} on ${dtypes.join(', ')}, not on ${dtype}` : `has no ${subject}`,
      )
    }
    if (algorithm && !algorithms.includes(algorithm)) refuse(`has no algorithm named ${algorithm}`)
    const { local, remote } = proposal.locations
    const beyond = [...local, ...remote].find((location) => !locations.includes(location))
    if (beyond) refuse(`cannot reach regions in ${beyond} memory`)
    return { engine: engine.name, algorithm: engine.choose(proposal) }
  }
}
