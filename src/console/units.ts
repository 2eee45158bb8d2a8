const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB']
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 })

export function formatCount(count: number): string {
  return count < 10_000 ? Math.round(count).toLocaleString('en') : short.format(count)
}

export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), BYTE_UNITS.length - 1)
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${BYTE_UNITS[power]}`
}

export function formatMs(ms: number): string {
  return ms < 1000 ? `${Number(ms.toPrecision(2))} ms` : `${(ms / 1000).toFixed(1)} s`
}
