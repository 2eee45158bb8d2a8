// What a folder holds after a series of changes, if only some of the unsynced ones reached the disk.
// A node stands for an inode as it was before them: a file's {bytes}, or a folder's {entries}, a Map of nodes.
const SECTOR = 512

class Bytes {
  #buffer = Buffer.alloc(0)

  constructor(initial) {
    this.put(0, initial)
  }

  get(start, end) {
    if (end > this.#buffer.length) this.#buffer = Buffer.concat([this.#buffer], 2 * end)
    return this.#buffer.subarray(start, end)
  }

  put(offset, data) {
    data.copy(this.get(offset, offset + data.length))
  }

  zeroFrom(offset) {
    this.#buffer.subarray(offset).fill(0)
  }
}

/** The chooser for a rank that is only killed: the kernel still has everything. */
export const KEEP_ALL = { entry: () => true, sectors: () => () => true, size: (sizes) => sizes.at(-1) }

export const DROP_ALL = { entry: () => false, sectors: () => () => false, size: (sizes) => sizes[0] }

/** Entries and data are lost at separate rates, as the worst cuts keep all of one and none of the other. */
export function seededChooser(random) {
  const [entryShare, dataShare] = [random.pick([0, 0, 50, 50, 100]), random.pick([0, 0, 50, 50, 90, 100])]
  return {
    entry: () => random.percent(entryShare),
    sectors() {
      const share = random.percent(50) ? dataShare : 100 * Number(random.percent(dataShare))
      return () => random.percent(share)
    },
    size(sizes) {
      const [first, last] = [sizes[0], sizes.at(-1)]
      const within = first + random(Math.max(1, last - first))
      return random.pick([first, last, last, random.pick(sizes), Math.max(first, within - (within % SECTOR))])
    },
  }
}

function bytesAfter(initial, changes, chooser) {
  if (changes.length === 0) return initial
  const [cache, disk] = [new Bytes(initial), new Bytes(initial)]
  let size = initial.length
  let possibleSizes = [size]
  for (const { kind, number: offset, data, synced } of changes) {
    if (kind === 'truncate') {
      size = offset
      cache.zeroFrom(size)
      if (!synced && !chooser.entry()) continue
      disk.zeroFrom(size)
      possibleSizes = [size]
      continue
    }
    const end = offset + data.length
    cache.put(offset, data)
    size = Math.max(size, end)
    const lands = synced ? () => true : chooser.sectors()
    // A sector goes to the disk whole, with whatever earlier writes left in it.
    for (let at = offset - (offset % SECTOR); at < end; at += SECTOR)
      if (lands()) disk.put(at, cache.get(at, Math.min(at + SECTOR, size)))
    if (synced) possibleSizes = [size]
    else possibleSizes.push(Math.max(possibleSizes.at(-1), end))
  }
  return disk.get(0, chooser.size(possibleSizes))
}

/**
 * A change has `node`, `synced` and either `kind` (write, truncate) or one or both of `from` and `to`, each a
 * {folder, name}. Gives {node, bytes} or {node, entries} for `root`, and so on down.
 */
export function imageOf(root, changes, chooser) {
  const folders = new Map()
  const entriesOf = (folder) =>
    folders.get(folder) ?? folders.set(folder, new Map(folder.entries)).get(folder)
  const writes = new Map()
  for (const change of changes) {
    const { node, from, to } = change
    if (change.kind) (writes.get(node) ?? writes.set(node, []).get(node)).push(change)
    else if (change.synced || chooser.entry()) {
      if (from) entriesOf(from.folder).delete(from.name)
      // If an earlier rename was undone, the node is still under a name before that.
      if (from)
        for (const { folder, name } of node.formerPlaces ?? [])
          if (entriesOf(folder).get(name) === node) entriesOf(folder).delete(name)
      if (to) entriesOf(to.folder).set(to.name, node)
    }
  }
  const imageOfNode = (node) =>
    node.entries
      ? { node, entries: new Map([...entriesOf(node)].map(([name, child]) => [name, imageOfNode(child)])) }
      : { node, bytes: bytesAfter(node.bytes, writes.get(node) ?? [], chooser) }
  return imageOfNode(root)
}
