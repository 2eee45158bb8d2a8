// What the handlers of /v1/rpc share.
import type { RpcRequest } from '../schemas/rpc.js'
import type { Caller } from '../src/base/caller.js'
import type { Tensor } from '../src/contract/safetensors.js'
import type { Frame } from './rpc-socket.js'

/** `tensors` is set for a binary frame. */
export type Call = RpcRequest & { tensors?: Map<string, Tensor>; caller: Caller }

export function text(message: object): Frame {
  return { data: JSON.stringify(message), binary: false }
}
