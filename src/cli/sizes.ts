import bytes from 'bytes'
import { InvalidArgumentError } from 'commander'

export function formatSize(count: number): string {
  return bytes.format(count, { decimalPlaces: 1, unitSeparator: ' ' })!.replace(/([KMGT])B/, '$1iB')
}

/** A flag's parser. Every unit is a power of 1024, however it is spelt. */
export function sizeBetween(least: number, most: number): (text: string) => number {
  return (text) => {
    // The library would read anything that it does not know as its leading digits.
    const [, amount, unit = ''] = /^([\d.]+) ?([kmgt]?)(?:i?b)?$/i.exec(text) ?? []
    const size = bytes.parse(`${amount}${unit}b`) ?? -1
    if (size >= least && size <= most) return size
    throw new InvalidArgumentError(
      `Write a size from ${formatSize(least)} to ${formatSize(most)}, such as 512MiB.`,
    )
  }
}
