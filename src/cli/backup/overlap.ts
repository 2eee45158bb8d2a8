/** Runs a few tasks at a time. After a failure no more begin. */
export class Overlap {
  readonly #running = new Set<Promise<void>>()
  readonly #failures: unknown[] = []

  private constructor(private readonly most: number) {}

  /** Gives the first failure, once no task is running. */
  static async run(most: number, feed: (overlap: Overlap) => Promise<void>): Promise<void> {
    const overlap = new Overlap(most)
    await feed(overlap).catch((error: unknown) => overlap.#failures.push(error))
    await Promise.all(overlap.#running)
    if (overlap.#failures.length > 0) throw overlap.#failures[0]
  }

  static each<Item>(
    most: number,
    items: Iterable<Item>,
    task: (item: Item) => Promise<unknown>,
  ): Promise<void> {
    return Overlap.run(most, async (overlap) => {
      for (const item of items) await overlap.begin(() => task(item))
    })
  }

  /** Resolves when the task has begun. */
  async begin(task: () => Promise<unknown>): Promise<void> {
    while (this.#running.size >= this.most) await Promise.race(this.#running)
    if (this.#failures.length > 0) throw this.#failures[0]
    const running: Promise<void> = task()
      .catch((error: unknown) => this.#failures.push(error))
      .then(() => void this.#running.delete(running))
    this.#running.add(running)
  }
}
