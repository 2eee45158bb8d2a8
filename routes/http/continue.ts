// A client that sends `Expect: 100-continue` is told to go on only when its body is wanted, so a refusal saves it the upload.
import type { IncomingMessage, Server, ServerResponse } from 'node:http'

const waiting = new WeakMap<IncomingMessage, ServerResponse>()

export function holdContinues(server: Server): void {
  server.on('checkContinue', (request, response) => {
    waiting.set(request, response)
    server.emit('request', request, response)
  })
}

export function awaitsContinue(request: IncomingMessage): boolean {
  return waiting.has(request)
}

export function askForBody(request: IncomingMessage): void {
  waiting.get(request)?.writeContinue()
  waiting.delete(request)
}
