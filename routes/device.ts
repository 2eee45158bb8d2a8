import { getDevice } from '../schemas/hccl.js'
import { HcomdError } from '../src/contract/errors.js'
import type { Ascend } from '../src/engines/hccl/ascend.js'
import type { App } from './http/app.js'

export function deviceRoutes(app: App, ascend: Ascend | undefined): void {
  app.get('/v1/device', { schema: getDevice }, () => {
    if (ascend) return ascend.describe()
    throw new HcomdError('UNSUPPORTED', 'this rank has no device; start the ranks with --engine hccl')
  })
}
