// The process in which fuzz.js runs its targets.
//
// A target is a function that sets up what it needs, and gives `attempt(random, show)`. That makes an input, passes it
// through `show`, and gives true if the parser took it or false if it refused properly. Whatever it throws is a finding.
import { hash } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { seeded } from '../faults/numbers.js'

/** Of the process, in one try. */
const MOST_GROWTH_KIB = 256 << 10

const { targets, seed, shareMs, inputFile } = JSON.parse(process.argv[2])
const tell = (message) => new Promise((resolve) => process.send(message, resolve))
let input = ''
const show = (bytes) => (writeFileSync(inputFile, (input = bytes)), bytes)

for (const file of targets) {
  const name = file.replace('.js', '')
  await tell({ begins: name })
  const teardowns = []
  const [setUp] = Object.values(await import(`./targets/${file}`))
  const attempt = await setUp({ teardown: (end) => teardowns.push(end) })
  const counts = { taken: 0, refused: 0, broken: 0 }
  const thrownAt = new Set()
  for (let number = 0, end = performance.now() + shareMs; performance.now() < end; number++) {
    const { maxRSS } = process.resourceUsage()
    try {
      const taken = await attempt(
        seeded(hash('md5', `${seed} ${name} ${number}`, 'buffer').readUInt32LE()),
        show,
      )
      const growth = process.resourceUsage().maxRSS - maxRSS
      if (growth > MOST_GROWTH_KIB) throw new Error(`it took ${growth} KiB more memory`)
      counts[taken ? 'taken' : 'refused']++
    } catch (error) {
      counts.broken++
      const place = /^ +at .*file:.*/m.exec(error.stack)?.[0]
      if (!thrownAt.has(place)) await tell({ cause: `try ${number}: ${error.stack.slice(0, 1500)}`, input })
      thrownAt.add(place)
    }
  }
  console.log(`${name}: ${counts.taken} taken, ${counts.refused} refused, ${counts.broken} broken`)
  for (const end of teardowns) await end()
}
process.exit(0)
