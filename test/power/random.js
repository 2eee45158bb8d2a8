import fc from 'fast-check'

/** `random(n)` is a whole number below n. */
export function randomSource(seed) {
  const numbers = fc.sample(fc.infiniteStream(fc.noBias(fc.nat())), { seed, numRuns: 1 })[0]
  const random = (below) => numbers.next().value % below
  random.pick = (items) => items[random(items.length)]
  random.percent = (share) => random(100) < share
  random.fork = () => randomSource(random(2 ** 31))
  return random
}
