// Publishers are cut off and ranks killed at random, while readers check every version that they get.
//   node test/weights/kills.js KILLS [SEED]
import assert from 'node:assert/strict'
import { Readable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { startWorker } from '../attach/worker.js'
import { randomSource } from '../power/random.js'
import { startCluster, until } from '../support/cluster.js'
import { MiB, allHold, digestOf, download, fileOf, publish, versionsPath } from './files.js'

const NAME = 'churn'
const PAUSE_MS = 20

/** Gives how many versions were published, read and mapped. */
export async function killAtRandom(t, cluster, { kills, seed }) {
  const { ranks } = cluster
  const random = randomSource(seed)
  await ranks[0].must('PUT', `/v1/weights/${NAME}`, {})
  const sent = new Set()
  const digests = new Map()
  const counts = { published: 0, read: 0, mapped: 0 }
  let newest = 0
  let steps = 0
  let running = true

  function note(version, digest) {
    assert.ok(sent.has(digest), `version ${version} is no file that was published`)
    assert.equal(digests.get(version) ?? digest, digest, `version ${version} is two files`)
    digests.set(version, digest)
  }

  async function publishOnce(random) {
    const file = fileOf(`${seed}-${steps++}`, random(3 * MiB))
    const isCut = random.percent(20)
    if (!isCut) sent.add(digestOf(file))
    const dying = async function* () {
      yield file.subarray(0, random(file.length))
      throw new Error('the publisher died')
    }
    const reply = await publish(random.pick(ranks), NAME, isCut ? Readable.from(dying()) : file).catch(
      () => {},
    )
    if (reply?.status !== 200)
      return assert.ok([undefined, 'RANK_UNAVAILABLE'].includes(reply?.body.code), reply?.bytes.toString())
    note(reply.body.version, digestOf(file))
    newest = Math.max(newest, reply.body.version)
    counts.published++
  }

  async function downloadOnce(random) {
    const found = await download(random.pick(ranks), NAME).catch(() => 'RANK_UNAVAILABLE')
    if (typeof found === 'string')
      return assert.match(found, newest > 0 ? /RANK_UNAVAILABLE/ : /RANK_UNAVAILABLE|NOT_FOUND/)
    note(...found)
    counts.read++
  }

  const worker = startWorker(t)
  async function mapOnce(random) {
    const memory = await worker
      .attach(random.pick(ranks), `${versionsPath(NAME)}/latest/attach`)
      .catch(() => {})
    if (!memory || memory.error) return
    note(memory.version, await memory.call('digest'))
    await memory.call('close')
    counts.mapped++
  }

  const loops = [publishOnce, publishOnce, downloadOnce, mapOnce].map(async (once) => {
    for (const own = random.fork(); running; await sleep(PAUSE_MS)) await once(own)
  })
  function untilEachWorks() {
    const before = Object.entries(counts)
    return until('each kind of work', () => !running || before.every(([kind, count]) => counts[kind] > count))
  }
  const killing = (async () => {
    await untilEachWorks()
    for (let kill = 0; kill < kills && running; kill++) {
      await sleep(100 + random(300))
      const victims = ranks.filter(() => random.percent(40))
      if (victims.length === 0) victims.push(random.pick(ranks))
      await Promise.all(victims.map((rank) => rank.kill()))
      await Promise.all(victims.map((rank) => rank.start()))
    }
    await untilEachWorks()
  })()
  await Promise.race([killing, ...loops]).finally(() => (running = false))
  await Promise.all([killing, ...loops])

  await cluster.allUp()
  const { version } = await ranks[0].must('GET', `/v1/weights/${NAME}`)
  assert.ok(version >= newest, 'a version that was answered has been lost')
  await allHold(ranks[0], NAME, version)
  for (const rank of ranks) note(...(await download(rank, NAME)))
  return counts
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [kills, seed = Date.now() % 2 ** 31] = process.argv.slice(2).map(Number)
  console.log(`seed ${seed}`)
  const t = { teardown() {} }
  const cluster = await startCluster(t, { serverIds: ['a', 'a', 'b', 'c'] })
  await cluster.allUp()
  console.log(await killAtRandom(t, cluster, { kills, seed }))
  process.exit()
}
