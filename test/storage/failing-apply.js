// For `node --import`: once the file FAIL_APPLY_WHEN exists, the next write fails after it has changed its shard.
import { existsSync, rmSync } from 'node:fs'

const { dlopen, env } = process
process.dlopen = (module, ...rest) => {
  dlopen(module, ...rest)
  const { applyChanges } = module.exports
  if (!applyChanges) return
  module.exports.applyChanges = async (...given) => {
    const result = await applyChanges(...given)
    if (!existsSync(env.FAIL_APPLY_WHEN)) return result
    rmSync(env.FAIL_APPLY_WHEN)
    throw new Error('an allocation failed')
  }
}
