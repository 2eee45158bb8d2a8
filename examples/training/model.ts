// A small click model: logistic regression over a few dense features and the sum of an example's embeddings.
export const ROWS = 200
export const DIM = 4
export const BATCH = 120
export const LEARNING_RATE = 2
const FEATURES = 3
const IDS = 2

/** One for each embedding column and each feature, then the bias. */
export const WEIGHTS = DIM + FEATURES + 1

export interface Example {
  ids: number[]
  features: number[]
  label: number
}

export interface Gradients {
  loss: number
  weights: Float64Array
  /** A row for each id of each example, in order. */
  rows: Float64Array
}

/** From -1 to 1, and the same in every process. */
function noise(...seeds: number[]): number {
  const hash = seeds.reduce((state, seed) => Math.imul(state ^ (state >>> 15) ^ seed, 0x9e3779b1), 0x2545f491)
  return Math.imul(hash ^ (hash >>> 13), 0x85ebca6b) / 2 ** 31
}

export function initialWeights(): Float32Array {
  return Float32Array.from({ length: WEIGHTS }, (_, at) => noise(0, at))
}

/** Made-up data: each id has a hidden effect on the label, and so has each feature. */
export function batchOf(step: number): Example[] {
  return Array.from({ length: BATCH }, (_, example) => {
    const ids = Array.from({ length: IDS }, (_, at) =>
      Math.floor(((noise(1, step, example, at) + 1) / 2) * ROWS),
    )
    const features = Array.from({ length: FEATURES }, (_, at) => noise(2, step, example, at))
    const effects = [...ids.map((id) => noise(3, id)), ...features.map((value, at) => value * noise(4, at))]
    return { ids, features, label: Number(effects.reduce((sum, effect) => sum + effect) > 0) }
  })
}

/** These examples' share of the batch's mean loss and its gradients. `rows` holds the rows of their ids. */
export function gradientsOf(
  examples: Example[],
  weights: ArrayLike<number>,
  rows: ArrayLike<number>,
): Gradients {
  const gradients = { loss: 0, weights: new Float64Array(WEIGHTS), rows: new Float64Array(rows.length) }
  examples.forEach(({ features, label }, example) => {
    const first = example * IDS * DIM
    const pooled = Array<number>(DIM).fill(0)
    for (let at = 0; at < IDS * DIM; at++) pooled[at % DIM]! += rows[first + at]!
    const inputs = [...pooled, ...features, 1]
    const chance = 1 / (1 + Math.exp(-inputs.reduce((sum, input, at) => sum + input * weights[at]!, 0)))
    const slope = (chance - label) / BATCH

    gradients.loss -= Math.log(label ? chance : 1 - chance) / BATCH
    inputs.forEach((input, at) => (gradients.weights[at]! += slope * input))
    for (let at = 0; at < IDS * DIM; at++) gradients.rows[first + at] = slope * weights[at % DIM]!
  })
  return gradients
}
