// One request and its whole reply. undici's `request` would make a stream of the body, which costs more than a
// short reply does.
import type { Dispatcher } from 'undici'
import { Chunks } from '../contract/chunks.js'

export type ReplyHeaders = Record<string, string | string[] | undefined>

export interface Reply {
  status: number
  headers: ReplyHeaders
  /** In memory of its own. */
  body: Buffer<ArrayBuffer>
}

export function exchange(
  dispatcher: Dispatcher,
  request: Dispatcher.DispatchOptions,
  signal: AbortSignal | undefined,
): Promise<Reply> {
  let onAbort: () => void
  const reply = new Promise<Reply>((resolve, reject) => {
    let controller: Dispatcher.DispatchController | undefined
    let head: Omit<Reply, 'body'>
    let chunks: Chunks
    onAbort = () => {
      controller?.abort(signal!.reason as Error)
      reject(signal!.reason as Error)
    }
    signal?.throwIfAborted()
    signal?.addEventListener('abort', onAbort)
    dispatcher.dispatch(request, {
      onRequestStart(started) {
        controller = started
        if (signal?.aborted) onAbort()
      },
      onResponseStart(_, status, headers) {
        head = { status, headers }
        chunks = new Chunks(Number(headers['content-length'] ?? 0))
      },
      onResponseData(_, chunk) {
        chunks.add(chunk)
      },
      onResponseEnd() {
        const bytes = chunks.take() as Buffer<ArrayBuffer>
        const body =
          bytes.length === bytes.buffer.byteLength ? bytes : Buffer.from(new Uint8Array(bytes).buffer)
        resolve({ status: head.status, headers: head.headers, body })
      },
      onResponseError: (_, error) => reject(error),
    })
  })
  return signal ? reply.finally(() => signal.removeEventListener('abort', onAbort)) : reply
}
