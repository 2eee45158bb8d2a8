// A job's number and its id say the same: which rank accepted it, and its place among that rank's jobs.
import { limits } from '../../contract/limits.js'

export function coordinatorOf(number: number): number {
  return number % limits.worldSize
}

export function idOf(number: number): string {
  return `${coordinatorOf(number)}-${Math.floor(number / limits.worldSize).toString(36)}`
}

/** NaN for what is no id. */
export function coordinatorOfId(id: string): number {
  return Number(/^(\d+)-[0-9a-z]+$/.exec(id)?.[1])
}
