// What the accepting rank knows of optimizers. The updates themselves are in native/kernels/optimizer.cc.
import type { TableDefinition } from '../../../schemas/tables.js'
import { invalid } from '../../contract/errors.js'

/** With every field that its type takes. */
export type Optimizer = NonNullable<TableDefinition['optimizer']>

export interface StepOptions {
  lr?: number
  scale?: number
  step?: number
}

const DEFAULTS = {
  sgd: {},
  adagrad: { eps: 1e-10, initialAccumulator: 0 },
  'rowwise-adagrad': { eps: 1e-8 },
  adam: { beta1: 0.9, beta2: 0.999, eps: 1e-8 },
}

/** The square of a smaller gradient can be added to any finite float32. */
const HARMLESS_GRADIENT = 2 ** 50
/** The square of a smaller one may be lost, and then only `eps` divides it. */
const LEAST_SQUARED = 1e-18

export function optimizerOf({ type, lr, ...given }: Optimizer): Optimizer {
  const defaults = DEFAULTS[type]
  const wrong = Object.keys(given).find((name) => !(name in defaults))
  if (wrong)
    throw invalid(
      `optimizer has "${wrong}"; the type ${type} takes ${['lr', ...Object.keys(defaults)].join(', ')}`,
    )
  return { type, lr, ...defaults, ...given }
}

/** The learning rate, with Adam's bias correction as torch's SparseAdam has it. */
export function stepSizeOf(optimizer: Optimizer, { lr = optimizer.lr!, step }: StepOptions): number {
  if (optimizer.type !== 'adam') return lr
  if (step === undefined) throw invalid('adam needs "step": the number of this update, from 1')
  return (lr * Math.sqrt(1 - optimizer.beta2! ** step)) / (1 - optimizer.beta1! ** step)
}

/** How far an update can move a value, given its largest gradient. Infinity where its state might overflow. */
export function largestMoveOf(optimizer: Optimizer, dim: number, stepSize: number, largest: number): number {
  const { type, eps = 0, beta1 = 0, beta2 = 0 } = optimizer
  if (type === 'sgd') return stepSize * largest
  if (largest * Math.sqrt(dim) >= HARMLESS_GRADIENT) return Infinity
  const move = stepSize * Math.max(1, LEAST_SQUARED / eps)
  if (type !== 'adam') return type === 'adagrad' ? move : move * Math.sqrt(dim)
  // By Cauchy and Schwarz, over any history of gradients.
  return beta1 ** 2 < beta2
    ? (move * (1 - beta1)) / Math.sqrt((1 - beta2) * (1 - beta1 ** 2 / beta2))
    : Infinity
}
