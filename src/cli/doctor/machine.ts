import { release } from 'node:os'
import { countDevices, findCann, findChip } from '../../base/addon/device.js'
import { Runtime } from '../../base/addon/runtime.js'
import { HcomdError, StartError } from '../../contract/errors.js'
import { version } from '../../contract/version.js'
import { familyOf } from '../../engines/hccl/chips.js'
import type { Report } from './report.js'

/** What is absent is a finding, not a failure. */
function orWhyNot(find: () => string): string {
  try {
    return find()
  } catch (error) {
    if (error instanceof HcomdError || error instanceof StartError) return `none: ${error.message}`
    throw error
  }
}

function ucxVersion(): string {
  const options = { rank: 0, worldSize: 1, hostAddress: '127.0.0.1', limitBytes: 2 ** 20, maxMessageBytes: 0 }
  return new Runtime(options).endpoint('ucx').version
}

function describeCann(): string {
  const { version, root, symbols, hasHcom, hasOneSided } = findCann()
  const names = Object.keys(symbols)
  const files = [...new Set(Object.values(symbols))].filter((file) => file !== null)
  const counts = files.map((file) => `${names.filter((name) => symbols[name] === file).length} in ${file}`)
  const paths = [hasHcom && 'hcom', hasOneSided && 'one-sided', 'staged'].filter(Boolean)
  return [
    `${version}, in ${root}`,
    `symbols found: ${counts.join(', ')}`,
    `symbols missing: ${names.filter((name) => !symbols[name]).join(', ') || 'none'}`,
    `remote access to try: ${paths.join(', ')}`,
    `devices: ${orWhyNot(() => `${countDevices()} of ${findChip()} (family ${familyOf(findChip())})`)}`,
  ].join('\n')
}

export function describeMachine(report: Report): void {
  report.heading('This machine')
  report.fact('hcomd', `${version}, Node.js ${process.version}, Linux ${release()} on ${process.arch}`)
  report.fact('UCX', orWhyNot(ucxVersion))
  report.fact('CANN', orWhyNot(describeCann))
  const settings = Object.entries(process.env).filter(([name]) => /^(HCCL_|ASCEND_RT_)/.test(name))
  if (settings.length > 0)
    report.fact('environment', settings.map(([name, value]) => `${name}=${value}`).join('\n'))
}
