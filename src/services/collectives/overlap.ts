/** Bytes that a job reads or writes. `item` is the caller's way to name them. */
export interface Access {
  offset: number
  bytes: number
  writes: boolean
  item: number
}

/** Two accesses to one memory that share a byte which at least one of them writes. Reorders `accesses`. */
export function findOverlap(accesses: Access[]): [Access, Access] | undefined {
  const endOf = (access: Access | undefined): number => (access ? access.offset + access.bytes : 0)
  let furthest: Access | undefined
  let lastWrite: Access | undefined
  for (const access of accesses.sort((a, b) => a.offset - b.offset)) {
    if (access.bytes === 0) continue
    const rival = access.writes ? furthest : lastWrite
    if (rival && access.offset < endOf(rival)) return [rival, access]
    if (endOf(access) > endOf(furthest)) furthest = access
    if (access.writes) lastWrite = access
  }
  return undefined
}
