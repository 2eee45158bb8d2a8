import { isIPv4 } from 'node:net'

/** For a host as a URL spells it. No name is resolved: whoever owns one can point it anywhere. */
export function isLoopback(hostname: string): boolean {
  return ['localhost', '[::1]'].includes(hostname) || (isIPv4(hostname) && hostname.startsWith('127.'))
}
