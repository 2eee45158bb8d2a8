// Makes a task's writes known to the regions' parts, so that a client's write never lands under them.
import type { Extent, Operation } from '../../base/addon/operations.js'
import type { Run, TaskResult } from '../../base/jobs/task.js'
import { HcomdError } from '../../contract/errors.js'
import type { RegionPart, Writer } from '../regions/part.js'

function writtenBy({ output, tensors, receives = [] }: Operation): Extent[] {
  return output ? [output] : (tensors ?? receives.flat())
}

export function gaveUp(): HcomdError {
  return new HcomdError('CANCELLED', 'a member gave up its join as the job began')
}

/** Every job on regions makes one, so the work is left to the rare write that meets it. */
export class RegionRun implements Run, Writer {
  readonly #written: RegionPart[] = []
  #writing: boolean
  #forbidden = false
  #closed = false
  #ended: Promise<void> | undefined
  #onEnded: (() => void) | undefined

  /** `parts` are by an extent's memory. */
  constructor(
    private readonly run: Run,
    private readonly parts: (RegionPart | undefined)[],
    private readonly operations: Operation[],
    private readonly coordinator: number,
  ) {
    this.#writing = run.lent ?? false
    for (const operation of operations) {
      for (const extent of writtenBy(operation)) {
        const part = parts[extent[0]]!
        if (part.writers.has(this)) continue
        part.writers.add(this)
        this.#written.push(part)
      }
    }
  }

  start(): Promise<TaskResult> {
    if (this.#forbidden) return Promise.reject(gaveUp())
    this.#writing = true
    for (const part of this.#written) part.noteWrite(this.coordinator)
    return this.run.start()
  }

  isVoting(): boolean {
    return this.run.isVoting?.() ?? false
  }

  doneBytes(): number {
    return this.run.doneBytes()
  }

  cancel(): void {
    this.run.cancel()
  }

  close(): void | Promise<void> {
    this.#closed = true
    const closing = this.run.close()
    return closing ? closing.finally(() => this.#leave()) : this.#leave()
  }

  writtenAt(): number {
    return this.#written.reduce(
      (last, part) => Math.max(last, part.writtenAtBesides(this.coordinator)),
      -Infinity,
    )
  }

  isAt(part: RegionPart, offset: number, bytes: number): boolean {
    const overlaps = ([memory, at, length]: Extent): boolean =>
      this.parts[memory] === part && at < offset + bytes && offset < at + length
    return this.#writing && this.operations.some((operation) => writtenBy(operation).some(overlaps))
  }

  ended(): Promise<void> {
    return (this.#ended ??= new Promise((resolve) => (this.#onEnded = resolve)))
  }

  /** Resolves once the task will write no more, whether it has started or not. */
  async forbid(): Promise<void> {
    this.#forbidden = true
    if (!this.#writing) return
    if (!this.#closed) this.cancel()
    await this.ended()
  }

  #leave(): void {
    this.#writing = false
    for (const part of this.#written) part.writers.delete(this)
    this.#onEnded?.()
  }
}
