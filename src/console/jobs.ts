// The list of jobs: those that run, then those that wait, then those that ended last.
import type { JobInfo } from '../client/types.js'
import { json, openEvents } from './api.js'
import { byId, element, quiet, rankBar, redraw, stateBadge } from './dom.js'
import { formatBytes, formatCount, formatMs } from './units.js'

const SHOWN_ACTIVE_JOBS = 50
const SHOWN_ENDED_JOBS = 20
/** The most that one page of the list has. */
const LISTED_JOBS = 1000
/** A job that was seen unfinished stays for this long once it has ended, however many others end. */
const LINGER_MS = 10_000

interface Known {
  job: JobInfo
  /** When the page saw it end, after it had shown it unfinished. */
  endedAt?: number
  wasShown?: boolean
  cancelFailure?: string
}

/** Unfinished jobs in the order of their start, ended ones in that of their end. */
const jobs = new Map<string, Known>()
let socket: WebSocket | undefined
let drawQueued = false

const isActive = ({ state }: JobInfo): boolean => state === 'queued' || state === 'running'

async function cancel(known: Known): Promise<void> {
  try {
    record(await json<JobInfo>(`v1/jobs/${encodeURIComponent(known.job.id)}/cancel`, {}))
  } catch (error) {
    known.cancelFailure = `Not cancelled: ${(error as Error).message}`
    draw()
  }
}

function jobRow(known: Known): Node {
  const { job, cancelFailure } = known
  const {
    id,
    op,
    state,
    ranks,
    elapsedMs,
    error,
    weights,
    version,
    labels = {},
    after = [],
    skippedRanks = [],
  } = job
  const notes = Object.entries(labels).map(([name, text]) => `${name}=${text}`)
  if (state === 'queued' && after.length > 0) notes.push(`after ${after.join(', ')}`)
  if (skippedRanks.length > 0) notes.push(`skipped rank ${skippedRanks.join(', ')}`)
  const button = isActive(job) && element('button', { 'aria-label': `Cancel ${op} ${id}` }, 'Cancel')
  // By the second click of a double click, another job's button may have slid under the pointer.
  if (button) button.onclick = ({ detail }) => detail < 2 && cancel(known)
  const bars = ranks.map(({ rank, doneBytes, totalBytes }) =>
    rankBar(rank, formatBytes(doneBytes), state === 'succeeded' ? 1 : doneBytes / totalBytes, state),
  )
  const trouble = state === 'failed' ? error?.detail : button && cancelFailure
  return element(
    'div',
    { class: 'job', 'data-job': id, 'data-key': id },
    element(
      'div',
      { class: 'row' },
      element('b', {}, weights === undefined ? op : `${op} ${weights} v${version}`),
      quiet(state === 'queued' ? id : `${id} · ${formatMs(elapsedMs)}`),
      button,
      stateBadge(state),
    ),
    notes.length > 0 && element('div', { class: 'quiet' }, notes.join(' · ')),
    element('div', { class: 'per-rank' }, ...bars),
    trouble && element('div', { class: 'error' }, trouble),
  )
}

function draw(): void {
  drawQueued = false
  const all = [...jobs.values()]
  const inState = (wanted: JobInfo['state']) => all.filter(({ job }) => job.state === wanted)
  const active = [...inState('running'), ...inState('queued')]
  const hidden = active.splice(SHOWN_ACTIVE_JOBS).length
  for (const known of active) known.wasShown = true
  const ended = all.filter(({ job }) => !isActive(job)).reverse()
  const lingering = ended
    .filter(({ endedAt = -Infinity }) => performance.now() < endedAt + LINGER_MS)
    .slice(0, SHOWN_ACTIVE_JOBS)
  const others = ended.filter((known) => !lingering.includes(known))
  for (const { job } of others.splice(SHOWN_ENDED_JOBS)) jobs.delete(job.id)
  const rest =
    hidden > 0
      ? [
          element(
            'div',
            { class: 'job quiet', 'data-key': 'rest' },
            `and ${formatCount(hidden)} more that wait`,
          ),
        ]
      : []
  redraw(byId('jobs'), [...active.map(jobRow), ...rest, ...[...lingering, ...others].map(jobRow)])
}

/** A timer, not an animation frame: a hidden tab must go on forgetting old jobs. */
function record(job: JobInfo): void {
  const known = jobs.get(job.id) ?? { job }
  if (known.job !== job && !isActive(known.job)) return
  known.job = job
  if (!isActive(job)) {
    jobs.delete(job.id)
    if (known.wasShown) known.endedAt = performance.now()
  }
  jobs.set(job.id, known)
  if (!drawQueued) setTimeout(draw, 50)
  drawQueued = true
}

/** A job that was unfinished and is in no list has gone with the rank that had accepted it. */
async function loadList(): Promise<void> {
  const before = [...jobs.values()].map(({ job }) => job).filter(isActive)
  const pageOf = (query: string) => json<{ items: JobInfo[] }>(`v1/jobs?${query}`)
  const queries = [
    `state=queued&limit=${LISTED_JOBS}`,
    `state=running&limit=${LISTED_JOBS}`,
    `limit=${SHOWN_ENDED_JOBS}`,
  ]
  const listed = (await Promise.all(queries.map(pageOf))).flatMap(({ items }) => items.toReversed())
  // Events that came meanwhile are newer.
  for (const job of listed) if (!jobs.has(job.id) || before.includes(jobs.get(job.id)!.job)) record(job)
  for (const job of before.filter((job) => jobs.get(job.id)?.job === job))
    record(await json<JobInfo>(`v1/jobs/${job.id}`).catch(({ message }: Error) => lost(job, message)))
}

function lost(job: JobInfo, cause: string): JobInfo {
  const error = { detail: `Its rank has lost it: ${cause}` } as JobInfo['error']
  return { ...job, state: 'failed', error }
}

/** Opens the event socket, unless it is open already. A proxy may not pass it on, and then each call lists the jobs. */
export async function followJobs(): Promise<void> {
  if (socket?.readyState === WebSocket.OPEN) return draw()
  if (!socket || socket.readyState === WebSocket.CLOSED) {
    const opened = (socket = openEvents((event) => {
      if (event.type === 'job') record(event.job)
      else if (event.type === 'gap') opened.close()
    }))
    opened.onopen = () => loadList().catch(() => opened.close())
  }
  await loadList()
}
