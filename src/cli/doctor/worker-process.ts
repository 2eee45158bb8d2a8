// The child process of worker.ts, which stands where a user's worker would: beside a rank, on its NPU.
import { Device, type DeviceMemory, findDevices } from '../../base/addon/device.js'
import { closeKey, exportKey } from '../../base/addon/device-sharing.js'
import { dieWithParent } from '../../base/addon/process.js'
import { HcomdError } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'

let device: Device
let memory: DeviceMemory
let key: Buffer

const steps = {
  open(physicalId: number): void {
    const onStuck = (): void => void process.kill(process.pid, 'SIGKILL')
    // A broken context is what the last step is after.
    device = new Device({
      id: findDevices().indexOf(physicalId),
      stuckMs: limits.deviceCallMs,
      onStuck,
      onBroken() {},
    })
  },

  async share(content: Uint8Array): Promise<Uint8Array> {
    memory = await device.allocate(content.length)
    await memory.write(0, content)
    return (key = await exportKey(device, memory))
  },

  /** Gives what the memory then held. */
  async takeBack(): Promise<Uint8Array> {
    const content = await memory.read(0, memory.bytes)
    await closeKey(device, key)
    await memory.release()
    return content
  },

  async provokeFault(): Promise<{ landed: boolean } | { error: string; isLasting: boolean }> {
    try {
      return { landed: await device.copyFromFreedMemory() }
    } catch (error) {
      if (!(error instanceof HcomdError) || error.code !== 'ENGINE_ERROR') throw error
      return { error: error.message, isLasting: (await device.findLastingFault()) !== undefined }
    }
  },
}
export type Steps = typeof steps

dieWithParent()
process.on('message', ([step, argument]: [keyof Steps, never]) => {
  void Promise.resolve()
    .then((): unknown => steps[step](argument))
    .then(
      (result) => process.send!({ result }),
      (error: Error) => process.send!({ failure: error.message }),
    )
})
