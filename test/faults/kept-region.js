// A region as a worker keeps it: it repeats the PUT before each use, and resets only when it is told of a loss.

/** The options of a request that may meet a lost part. */
export const MAY_BE_LOST = { allowed: ['DATA_LOST'] }

export class KeptRegion {
  /** The worker sets this once it has written the parts. Only a loss that it is told of clears it. */
  filled = false

  constructor(name, bytes, ranks) {
    this.name = name
    this.definition = { bytes, ranks: ranks.map(({ rank }) => rank) }
    this.path = `/v1/regions/${name}`
  }

  partPath(rank) {
    return `${this.path}/ranks/${rank}`
  }

  /** Gives true if every part is there. */
  async open(user) {
    if ((await user.ask('PUT', this.path, this.definition)).error) return false
    return (await Promise.all(this.definition.ranks.map((rank) => this.#openPart(user, rank)))).every(Boolean)
  }

  /** In the middle of a stream. Mostly a part that is lost meanwhile is back, as zeros, before the stream goes on. */
  async interrupt(user, mostMs) {
    await user.linger(mostMs)
    if (user.random(5) > 0) while (!(await this.open(user))) await user.weather.beforeRetry()
  }

  async #openPart(user, rank) {
    const { error } = await user.ask('GET', `${this.partPath(rank)}?length=4`, undefined, MAY_BE_LOST)
    if (error?.code !== 'DATA_LOST') return !error
    this.filled = false
    const lost = user.random(2) === 0 ? this.path : this.partPath(rank)
    return !(await user.ask('POST', `${lost}/reset`)).error
  }
}
