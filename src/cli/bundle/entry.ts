// What the bundle exports.
import { commands } from '../program.js'

export { run } from '../program.js'

/** V8 compiles a function when it is first called, so this calls most of what a start does. */
export async function warmUp(): Promise<void> {
  for (const load of Object.values(commands)) await load()
  await (await import('../unstarted-rank.js')).unstartedRank()
}
