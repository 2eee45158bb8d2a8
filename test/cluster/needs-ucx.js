import { ucxModulePath } from '../../dist/src/base/addon/load.js'

/** tap's options for a test that cannot run for `reason`, if there is one. In CI it runs anyway, and fails. */
export function unless(reason) {
  return reason && !process.env.CI_REQUIRE_ALL ? { skip: reason } : {}
}

export const whyNoUcx = ucxModulePath()
  ? undefined
  : 'the ucx link was not built (Debian: apt-get install libucx-dev pkg-config, then npm run build)'

export const needsUcx = unless(whyNoUcx)
