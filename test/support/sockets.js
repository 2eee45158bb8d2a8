import { once } from 'node:events'
import { WebSocket } from 'ws'
import { decodeSafetensors } from '../../dist/src/contract/safetensors.js'
import { until } from './processes.js'

/** An open WebSocket whose `messages` fill as they come. A binary one also has its `tensors`. */
export async function openSocket(t, url, options) {
  const socket = new WebSocket(url, options)
  t.teardown(() => socket.terminate())
  socket.messages = []
  socket.on('message', (data, binary) => {
    if (!binary) return socket.messages.push(JSON.parse(data))
    const { tensors, metadata } = decodeSafetensors(data)
    socket.messages.push({ ...JSON.parse(metadata.request), tensors })
  })
  socket.first = (matches) => until(`a message with ${matches}`, () => socket.messages.find(matches))
  await once(socket, 'open')
  return socket
}
