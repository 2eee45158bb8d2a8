// A small file that is overwritten in place, and synced a second later. It holds what only helps to notice
// damage, so one that is torn, missing or cannot be written is done without.
import { constants, readFileSync } from 'node:fs'
import { type FileHandle, open } from 'node:fs/promises'
import { codeOf } from './faults.js'
import { syncData, writeAt } from './files.js'
import { seal, unseal } from './sealed-json.js'

const SYNC_AFTER_MS = 1000

export class Note<T> {
  #file: FileHandle | undefined
  #unwritten: T | undefined
  #writing: Promise<void> | undefined
  #syncTimer: NodeJS.Timeout | undefined

  constructor(private readonly path: string) {}

  read(): T | undefined {
    try {
      return unseal<T>(readFileSync(this.path))
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return undefined
      throw error
    }
  }

  /** Resolves once the kernel has it, or a later value. Never rejects. */
  write(value: T): Promise<void> {
    this.#unwritten = value
    return (this.#writing ??= this.#drain())
  }

  async sync(): Promise<void> {
    clearTimeout(this.#syncTimer)
    this.#syncTimer = undefined
    await this.#writing
    if (this.#file) await syncData(this.#file, this.path, true).catch(() => {})
  }

  async #drain(): Promise<void> {
    while (this.#unwritten !== undefined) {
      const bytes = seal(this.#unwritten)
      this.#unwritten = undefined
      await this.#overwrite(bytes).catch(() => {})
    }
    this.#writing = undefined
    this.#syncTimer ??= setTimeout(() => void this.sync(), SYNC_AFTER_MS).unref()
  }

  async #overwrite(bytes: Buffer): Promise<void> {
    this.#file ??= await open(this.path, constants.O_WRONLY | constants.O_CREAT)
    await writeAt(this.#file, this.path, [bytes], 0)
  }
}
