import { counted } from '../formats/rows.js'
import { formatSize } from '../sizes.js'
import type { SavedTable } from './manifest.js'

export function rowCountOf(tables: readonly { rowCount: number }[]): number {
  return tables.reduce((sum, { rowCount }) => sum + rowCount, 0)
}

export function byteCountOf(tables: readonly SavedTable[]): number {
  return tables.flatMap(({ files }) => files).reduce((sum, { bytes }) => sum + bytes, 0)
}

export function summaryOf(tables: SavedTable[], groupCount: number, takenAt: string): string {
  const size = `${counted(rowCountOf(tables), 'row')}, ${formatSize(byteCountOf(tables))}`
  const groups = groupCount > 0 ? ` and ${counted(groupCount, 'group')}` : ''
  return `${counted(tables.length, 'table')} (${size})${groups}, as of ${takenAt}`
}
