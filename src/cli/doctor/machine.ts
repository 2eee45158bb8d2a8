import { release } from 'node:os'
import { findCann, findChip, findDevices } from '../../base/addon/device.js'
import { Runtime } from '../../base/addon/runtime.js'
import { HcomdError, StartError } from '../../contract/errors.js'
import { version } from '../../contract/version.js'
import { familyOf } from '../../engines/hccl/chips.js'
import type { Report } from './report.js'

const SECRET_NAME = /KEY|TOKEN|SECRET|PASS|PWD|CRED/i

/** What is absent is a finding, not a failure. */
function orWhyNot(find: () => string): string {
  try {
    return find()
  } catch (error) {
    if (error instanceof HcomdError || error instanceof StartError) return `none: ${error.message}`
    throw error
  }
}

/** Their physical ids; none if there is no CANN. */
export function visibleDevices(): number[] {
  try {
    return findDevices()
  } catch (error) {
    if (error instanceof HcomdError || error instanceof StartError) return []
    throw error
  }
}

function ucxVersion(): string {
  const options = { rank: 0, worldSize: 1, hostAddress: '127.0.0.1', limitBytes: 2 ** 20, maxMessageBytes: 0 }
  return new Runtime(options).endpoint('ucx').version
}

function describeCann(): string {
  const { version, root, symbols, hasHcom, hasOneSided, hasSharing } = findCann()
  const names = Object.keys(symbols)
  const files = [...new Set(Object.values(symbols))].filter((file) => file !== null)
  const counts = files.map((file) => `${names.filter((name) => symbols[name] === file).length} in ${file}`)
  const paths = [hasHcom && 'hcom', hasOneSided && 'one-sided', 'staged'].filter(Boolean)
  return [
    `${version}, in ${root}`,
    `symbols found: ${counts.join(', ')}`,
    `symbols missing: ${names.filter((name) => !symbols[name]).join(', ') || 'none'}`,
    `remote access that it has calls for: ${paths.join(', ')}`,
    `sharing device memory: ${hasSharing ? 'has the calls' : 'lacks the calls'}`,
    `devices: ${orWhyNot(() => `${findDevices().length} of ${findChip()} (family ${familyOf(findChip())}), with the physical ids ${findDevices().join(' ')}`)}`,
  ].join('\n')
}

export function describeMachine(report: Report): void {
  report.heading('This machine')
  report.fact('hcomd', `${version}, Node.js ${process.version}, Linux ${release()} on ${process.arch}`)
  report.fact('UCX', orWhyNot(ucxVersion))
  report.fact('CANN', orWhyNot(describeCann))
  const settings = Object.entries(process.env).filter(([name]) => /^(HCCL_|ASCEND_RT_)/.test(name))
  const shown = settings.map(([name, value]) => `${name}=${SECRET_NAME.test(name) ? '[hidden]' : value}`)
  if (shown.length > 0) report.fact('environment', shown.join('\n'))
}
