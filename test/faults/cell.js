// One fault at one moment, on three ranks: what must fail, what must go on, and what must come back.
import { until } from '../support/cluster.js'
import { detectionLimitMs, faults, othersOf } from './faulty-cluster.js'

export const COORDINATOR = 1
const COUNT = 1 << 20
const QUEUED_JOBS = 200
const ALLREDUCE = {
  op: 'allreduce',
  dtype: 'int32',
  count: COUNT,
  input: { region: 'in' },
  output: { region: 'out' },
}

let lastValue = 0

// Row R of an index table is rank R's.
const write = (via, { rank }, value) => via.post('/v1/tables/t/write', { keys: [rank], vectors: [[value]] })
const lookUp = (via, { rank }) => via.post('/v1/tables/t/lookup', { keys: [rank] })
const filled = (value) => Buffer.from(new Int32Array(COUNT).fill(value).buffer)
const groupWithout = ({ rank }) => `without-${rank}`

export async function prepareCells({ ranks }) {
  await ranks[0].must('PUT', '/v1/tables/t', { dim: 1, keyType: 'index', rows: ranks.length })
  for (const name of ['in', 'out']) await ranks[0].must('PUT', `/v1/regions/${name}`, { bytes: COUNT * 4 })
  for (const victim of ranks) {
    await ranks[0].must('PUT', `/v1/groups/${groupWithout(victim)}`, {
      ranks: othersOf(victim).map(({ rank }) => rank),
    })
  }
}

/** Gives every rank a new value, in its row and its input. Returns the values. */
async function renewValues({ ranks }) {
  for (const name of ['in', 'out']) await ranks[0].must('POST', `/v1/regions/${name}/reset`)
  const values = ranks.map(() => ++lastValue)
  for (const { rank } of ranks)
    await ranks[0].must('PUT', `/v1/regions/in/ranks/${rank}`, filled(values[rank]))
  await ranks[0].must('POST', '/v1/tables/t/write', {
    keys: [...values.keys()],
    vectors: values.map((value) => [value]),
  })
  return values
}

/** The reply and when it came. A killed rank gives none. */
async function allreduce(via, group) {
  const reply = await via.post('/v1/collectives?wait=true', { ...ALLREDUCE, group }).catch(() => ({}))
  return { ...reply, at: performance.now() }
}

async function checkSums(t, holders, addends, values, what) {
  const expected = filled(addends.reduce((sum, { rank }) => sum + values[rank], 0))
  for (const holder of holders) {
    t.ok(expected.equals(await holder.must('GET', `/v1/regions/out/ranks/${holder.rank}`)), what)
  }
}

/** `moment` is that of the fault: before, during or after a job on all ranks. */
export async function runCell(t, { victim, fault, moment, silenceMs }) {
  const { cluster } = victim
  const others = othersOf(victim)
  const coordinator = cluster.ranks[COORDINATOR]
  const inputs = await renewValues(cluster)
  const values = [...inputs]

  let jobs = []
  if (moment === 'during') {
    // With this many behind the first, some job is in the engine whenever the fault strikes.
    jobs = Array.from({ length: QUEUED_JOBS }, () => allreduce(coordinator))
    t.equal((await Promise.race(jobs)).status, 200)
  }
  if (moment === 'after') t.equal((await allreduce(coordinator)).status, 200)
  const mend = await faults[fault](victim)
  const struckAt = performance.now()
  if (moment === 'before') jobs = [allreduce(coordinator)]
  const [inward, outward] = [++lastValue, ++lastValue]
  const writeToVictim = write(others[0], victim, inward)
  const writeFromVictim = write(victim, others[1], outward).catch(() => ({}))

  const limitMs = detectionLimitMs(fault, silenceMs)
  await Promise.all(others.map((other) => other.sees(victim.rank, 'down')))
  const detectionMs = performance.now() - struckAt
  t.ok(detectionMs < limitMs, `named within ${limitMs} ms`, { detectionMs })
  const named = { code: 'RANK_UNAVAILABLE', ranks: [victim.rank] }
  if (victim !== coordinator && jobs.length > 0) {
    const failed = (await Promise.all(jobs)).filter(({ status }) => status !== 200)
    t.strictSame(
      [...new Set(failed.map(({ body }) => `${body?.code} ${body?.ranks}`))],
      [`${named.code} ${victim.rank}`],
    )
    t.ok(
      failed.every(({ at }) => at - struckAt < limitMs),
      'the jobs failed in time',
    )
  }
  t.has((await lookUp(others[1], victim)).body, named, 'its row is refused, not invented')
  t.has((await allreduce(others[0])).body, named)
  // Over shm a partition leaves the data link, so this may have landed, but then it says so.
  if ((await writeToVictim).status === 200) values[victim.rank] = inward

  if (moment === 'after') await checkSums(t, others, cluster.ranks, inputs, 'the finished job stands')
  t.equal((await allreduce(others[1], groupWithout(victim))).status, 200)
  await checkSums(t, others, others, inputs, 'the others go on')
  const later = ++lastValue
  t.equal((await write(others[0], others[1], later)).status, 200)
  values[others[1].rank] = later

  await mend()
  const lateOutcomes = await Promise.all(jobs)
  if (jobs.length > 0)
    t.ok(
      lateOutcomes.some(({ status }) => status !== 200),
      'a job failed',
    )
  // A frozen rank may read the request only when it is back, and then it is a new write.
  if ((await writeFromVictim).status === 200 && fault === 'freeze') values[others[1].rank] = outward
  await cluster.allUp()
  for (const via of cluster.ranks) {
    const rows = async () =>
      (await via.post('/v1/tables/t/lookup', { keys: [...values.keys()] })).body.vectors
    t.same((await until('the rows', rows)).flat(), values, 'no write is lost, and no refused one has landed')
  }
  const renewed = await renewValues(cluster)
  t.equal((await allreduce(victim)).status, 200)
  await checkSums(t, cluster.ranks, cluster.ranks, renewed, 'it has rejoined')
}
