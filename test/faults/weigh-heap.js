// For `node --expose-gc --import`: on SIGUSR2 a rank collects its garbage, and prints what is left.
import { setTimeout as sleep } from 'node:timers/promises'

process.on('SIGUSR2', async () => {
  // Finalizers run after a collection, and what they let go of needs another.
  globalThis.gc()
  await sleep(50)
  globalThis.gc()
  console.log(JSON.stringify(process.memoryUsage()))
})
