// Makes a task's writes known to the regions' parts, so that a client's write never lands under them.
import type { Extent, Operation } from '../../base/addon/operations.js'
import type { Run } from '../../base/jobs/task.js'
import type { RegionPart, Writer } from '../regions/part.js'

function writtenBy({ output, tensors, receives = [] }: Operation): Extent[] {
  return output ? [output] : (tensors ?? receives.flat())
}

/** `parts` are by an extent's memory. */
export function writingTo(
  parts: (RegionPart | undefined)[],
  operations: Operation[],
  coordinator: number,
  run: Run,
): Run {
  const extents = operations.flatMap(writtenBy)
  const writers = new Map<RegionPart, Writer>()
  let writing = run.lent ?? false
  let end!: () => void
  const ended = new Promise<void>((resolve) => (end = resolve))
  for (const [memory] of extents) {
    const part = parts[memory]!
    if (writers.has(part)) continue
    const isAt = (offset: number, bytes: number): boolean =>
      writing &&
      extents.some(([each, at, length]) => each === memory && at < offset + bytes && offset < at + length)
    const writer = { isAt, ended }
    writers.set(part, writer)
    part.writers.add(writer)
  }
  const leave = (): void => {
    for (const [part, writer] of writers) part.writers.delete(writer)
    end()
  }

  return {
    start() {
      writing = true
      for (const part of writers.keys()) part.noteWrite(coordinator)
      return run.start()
    },
    doneBytes: () => run.doneBytes(),
    cancel: () => run.cancel(),
    close() {
      const closing = run.close()
      return closing ? closing.finally(leave) : leave()
    },
    writtenAt: () => Math.max(...Array.from(writers.keys(), (part) => part.writtenAtBesides(coordinator))),
  }
}
