// What a command prints: text for people, or JSON. Either way a user's text cannot steer the terminal.
import type { Command } from 'commander'
import { type ClientFlags, option, withClientOptions } from './options.js'

/** Controls but the line feed, and what turns text around or ends a line. JSON leaves most of them as they are. */
const STEERING = /[^\P{Cc}\n]|[\u2028\u2029\p{Bidi_Control}]/gu

export interface PrintFlags extends ClientFlags {
  json?: boolean
}

/** Inside a JSON string the result means the same. */
export function printable(text: string): string {
  return text.replace(STEERING, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

export function print({ json }: PrintFlags, value: unknown, forPeople: () => string): void {
  console.log(printable(json ? JSON.stringify(value) : forPeople()))
}

export function withPrintOptions(command: Command, example: string): Command {
  return withClientOptions(
    command.addOption(option('--json', 'print JSON')).addHelpText('after', `\nExample:\n  ${example}`),
  )
}
