// Rows as they are stored, read through a snapshot.
import { keysOfTensors } from '../../dist/src/client/tensors.js'
import { decodeSafetensors } from '../../dist/src/contract/safetensors.js'

export const pagePath = ({ id }, rank, page) => `/v1/snapshots/${id}/ranks/${rank}/pages/${page}`

/** By table and key, the bytes of each column in hex. Releases the snapshot. */
export async function readSnapshot(through, snapshot) {
  const tables = Object.fromEntries(snapshot.tables.map(({ name }) => [name, {}]))
  for (const { rank, rowCount } of snapshot.ranks) {
    for (let page = 0, left = rowCount; left > 0; page++) {
      const { tensors, metadata } = decodeSafetensors(
        await through.must('GET', pagePath(snapshot, rank, page)),
      )
      const keys = [...keysOfTensors(tensors)]
      const columns = [...tensors].filter(([name]) => !name.startsWith('key'))
      keys.forEach((key, row) => {
        if (key in tables[metadata.table]) throw new Error(`${key} came twice`)
        const cellOf = ({ data }) =>
          data.toString('hex', (row * data.length) / keys.length, ((row + 1) * data.length) / keys.length)
        tables[metadata.table][key] = Object.fromEntries(
          columns.map(([name, tensor]) => [name, cellOf(tensor)]),
        )
      })
      left -= keys.length
    }
  }
  await through.must('DELETE', `/v1/snapshots/${snapshot.id}`)
  return tables
}

export async function storedRows(through, tables) {
  return readSnapshot(through, await through.must('POST', '/v1/snapshots', { tables }))
}

export function floatsOf(hex) {
  return [...new Float32Array(Uint8Array.from(Buffer.from(hex, 'hex')).buffer)]
}
