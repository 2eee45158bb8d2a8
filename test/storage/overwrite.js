import { postTensors, tensor } from '../tables/forms.js'

const [DIM, BATCH_ROWS, WRITERS] = [1024, 32, 8]

/** Eight clients write an index table of dim 1,024 and `tableBytes` so many times over. Gives the statuses seen. */
export async function overwrite(rank, table, tableBytes, times, afterEach = () => {}) {
  const rows = tableBytes / (DIM * 4)
  const vectors = { dtype: 'F32', shape: [BATCH_ROWS, DIM], data: Buffer.alloc(BATCH_ROWS * DIM * 4, 1) }
  const statuses = new Set()
  let next = 0
  async function write() {
    while (next < rows * times && !statuses.has(507)) {
      const keys = tensor(
        'U64',
        Array.from({ length: BATCH_ROWS }, () => next++ % rows),
      )
      statuses.add((await postTensors(rank, `${table}/write`, { keys, vectors })).status)
      afterEach()
    }
  }
  await Promise.all(Array.from({ length: WRITERS }, write))
  return [...statuses]
}
