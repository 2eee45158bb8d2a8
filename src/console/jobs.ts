import type { JobInfo } from '../client/types.js'
import { json, openEvents } from './api.js'
import { byId, element, quiet, rankBar, redraw, stateBadge } from './dom.js'
import { formatBytes, formatMs } from './units.js'

const SHOWN_ACTIVE_JOBS = 50
const SHOWN_ENDED_JOBS = 20

/** Oldest first. */
let jobs = new Map<string, JobInfo>()
const cancelFailures = new Map<string, string>()
let socket: WebSocket | undefined
let drawQueued = false

const isActive = ({ state }: JobInfo): boolean => state === 'queued' || state === 'running'

async function cancel(id: string): Promise<void> {
  try {
    record(await json<JobInfo>(`v1/jobs/${encodeURIComponent(id)}/cancel`, {}))
  } catch (error) {
    cancelFailures.set(id, `Not cancelled: ${(error as Error).message}`)
    draw()
  }
}

function jobRow(job: JobInfo): Node {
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
  const button = isActive(job) && element('button', {}, 'Cancel')
  if (button) button.onclick = () => cancel(id)
  const bars = ranks.map(({ rank, doneBytes, totalBytes }) =>
    rankBar(rank, formatBytes(doneBytes), state === 'succeeded' ? 1 : doneBytes / totalBytes, state),
  )
  const trouble = state === 'failed' ? error?.detail : button && cancelFailures.get(id)
  return element(
    'div',
    { class: 'job', 'data-job': id },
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
  const ended = all.filter((job) => !isActive(job)).reverse()
  for (const { id } of ended.splice(SHOWN_ENDED_JOBS)) jobs.delete(id)
  redraw(byId('jobs'), [...all.filter(isActive).slice(0, SHOWN_ACTIVE_JOBS), ...ended].map(jobRow))
}

/** A timer, not an animation frame: a hidden tab must go on forgetting old jobs. */
function record(job: JobInfo): void {
  jobs.set(job.id, job)
  if (!drawQueued) setTimeout(draw, 50)
  drawQueued = true
}

/** Events that arrive while the list is on its way are newer than it, so they are laid over it. */
async function loadList(): Promise<void> {
  jobs = new Map()
  const { items } = await json<{ items: JobInfo[] }>('v1/jobs')
  jobs = new Map([...items.toReversed().map((job) => [job.id, job] as const), ...jobs])
  draw()
}

/** Opens the event socket, unless it is open already. */
export function followJobs(): void {
  if (socket && socket.readyState !== WebSocket.CLOSED) return
  const opened = openEvents((event) => {
    if (event.type === 'job') record(event.job)
    else if (event.type === 'gap') opened.close()
  })
  opened.onopen = () => loadList().catch(() => opened.close())
  socket = opened
}
