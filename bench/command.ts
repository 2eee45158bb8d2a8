import { HCOMD } from './cluster.js'
import type { Bench } from './harness.js'

/** What the commands that move files promise to stay under. */
export const MOST_MB = 300
/** Loaded into the command, so that the figure is the kernel's own high-water mark. */
const PRINT_PEAK =
  'data:text/javascript,process.on("exit",()=>console.log("peak",process.resourceUsage().maxRSS))'

/** Runs `hcomd`, and gives its seconds from start to exit. Adds its peak memory to `peaksMB`. */
export async function timeCommand(bench: Bench, args: string[], peaksMB: number[] = []): Promise<number> {
  const startMs = performance.now()
  const output = await bench.run(process.execPath, ['--import', PRINT_PEAK, HCOMD, ...args], {
    stdio: ['ignore', 'pipe', 'ignore'],
  })
  peaksMB.push((Number(/peak (\d+)/.exec(output)![1]) * 1024) / 1e6)
  return (performance.now() - startMs) / 1000
}
