// A call to a peer that only reads, and that the peer stops working on once its caller has left.
import { Caller } from '../../base/caller.js'
import type { Cluster, Reply } from '../../base/cluster/cluster.js'
import { HcomdError } from '../../contract/errors.js'

export type StoppableMethod<Request, Result> = (
  rank: number,
  request: Request,
  payload: Uint8Array,
  caller: Caller,
) => Promise<Required<Reply<Result>>>

export function stoppableMethod<Request, Result>(
  cluster: Cluster,
  name: string,
  handler: (request: Request, payload: Uint8Array, caller: Caller) => Promise<Reply<Result>>,
): StoppableMethod<Request, Result> {
  /** By rank, and by that rank's own number for the call. */
  const askers = cluster.ranks.map(() => new Map<number, Caller>())
  let lastNumber = 0
  const ask = cluster.dataMethod(name, async ([number, request]: [number, Request], payload, from) => {
    const caller = new Caller()
    askers[from]!.set(number, caller)
    try {
      return await handler(request, payload, caller)
    } finally {
      askers[from]!.delete(number)
    }
  })
  // On the data link, so that it cannot overtake its call.
  const stop = cluster.dataMethod(`${name}.stop`, (number: number, _, from) => {
    askers[from]!.get(number)?.leave()
    return { result: null }
  })
  cluster.on('state', (rank, state) => {
    if (state === 'down') for (const asker of askers[rank]!.values()) asker.leave()
  })

  return async (rank, request, payload, caller) => {
    const number = ++lastNumber
    // If the rank is out of reach, it has stopped by itself.
    const abandon = () => void stop(rank, number).catch(() => {})
    try {
      return await caller.whileWaiting(ask(rank, [number, request], payload), abandon)
    } catch (error) {
      if (error instanceof HcomdError && error.code === 'TIMEOUT') abandon()
      throw error
    }
  }
}
