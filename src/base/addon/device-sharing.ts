// Device memory that two processes share. A key is a secret: whoever has it can read and write the memory.
import { setTimeout as sleep } from 'node:timers/promises'
import { limits } from '../../contract/limits.js'
import { type Device, DeviceMemory, type DeviceMemoryHandle } from './device.js'
import { addon, type Handle } from './load.js'

type ReturnedHandle = Handle<'returned'>

interface Functions {
  importOnDevice(
    key: Uint8Array,
    offset: number,
    bytes: number,
  ): Promise<{ handle: DeviceMemoryHandle; returned: ReturnedHandle }>
  isReturned(returned: ReturnedHandle): boolean
  exportFromDevice(memory: DeviceMemoryHandle): Promise<Buffer>
  closeExport(key: Uint8Array): Promise<void>
}

const POLL_MS = 2

/** Another process's memory, which is closed instead of freed. */
export class ImportedMemory extends DeviceMemory {
  #returned!: ReturnedHandle

  static async open(device: Device, key: Uint8Array, offset: number, bytes: number): Promise<ImportedMemory> {
    const { handle, returned } = await device.copier.runToEnd(
      'aclrtIpcMemImportByKey',
      limits.deviceCallMs,
      () => addon<Functions>().importOnDevice(key, offset, bytes),
    )
    const memory = new ImportedMemory(device, handle, bytes)
    memory.#returned = returned
    return memory
  }

  /** After `release`: whether the last job or copy has let go of it within the time, so that its owner may free it. */
  async awaitReturn(timeoutMs: number): Promise<boolean> {
    for (
      const end = performance.now() + timeoutMs;
      !addon<Functions>().isReturned(this.#returned);
      await sleep(POLL_MS)
    ) {
      if (performance.now() > end) return false
    }
    return true
  }
}

/** What a worker does. Close the key after its importers have, and before the memory is released. */
export function exportKey(device: Device, memory: DeviceMemory): Promise<Buffer> {
  return device.copier.runToEnd('aclrtIpcMemGetExportKey', limits.deviceCallMs, () =>
    addon<Functions>().exportFromDevice(memory.handle),
  )
}

export function closeKey(device: Device, key: Uint8Array): Promise<void> {
  return device.copier.runToEnd('aclrtIpcMemClose', limits.deviceCallMs, () =>
    addon<Functions>().closeExport(key),
  )
}
