import { hash } from 'node:crypto'
import { readFileSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'

export function filesIn(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true })
  return entries
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))
    .sort()
}

export function bytesIn(folder) {
  return filesIn(folder).reduce(
    (sum, file) => sum + (statSync(file, { throwIfNoEntry: false })?.size ?? 0),
    0,
  )
}

export function checkpointsIn(folder) {
  return filesIn(folder).filter((file) => file.endsWith('.safetensors'))
}

export function segmentsIn(folder) {
  return filesIn(folder).filter((file) => file.endsWith('.log'))
}

export function digestOf(folder) {
  return filesIn(folder).map((file) => `${file} ${hash('sha1', readFileSync(file))}`)
}
