import { invalid } from '../../src/contract/errors.js'

/** The HTTP handler of a WebSocket route. Having one is also what puts the route in the OpenAPI document. */
export function requireUpgrade(): never {
  throw invalid('this route is a WebSocket; connect to it with a ws:// or wss:// URL')
}
