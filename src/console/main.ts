// The console: it polls the rank that served it, and follows jobs on the event socket.
import type { ClusterInfo, TableInfo, WeightsSummary } from '../client/types.js'
import { Refusal, forgetToken, hasToken, json, request, setToken } from './api.js'
import { byId } from './dom.js'
import { followJobs } from './jobs.js'
import { offerTables } from './lookup-box.js'
import { showRanks, showRanksUnknown } from './ranks.js'
import { showTables } from './tables.js'
import { showTraffic } from './traffic.js'
import { showWeights } from './weights.js'

const POLL_MS = 1000

const main = document.querySelector('main')!
const signIn = byId('sign-in')

function showTrouble(text: string): void {
  byId('trouble').textContent = text
  byId('trouble').hidden = text === ''
  main.classList.toggle('stale', text !== '')
}

/** What asks other ranks, which may hang while this one does not. */
async function refreshShared(): Promise<void> {
  const showAllTables = ({ items }: { items: TableInfo[] }) => [showTables(items), offerTables(items)]
  await Promise.all([
    json<{ items: TableInfo[] }>('v1/tables').then(showAllTables),
    json<{ items: WeightsSummary[] }>('v1/weights').then(({ items }) => showWeights(items)),
    followJobs(),
  ])
}

/** Gives what is amiss, if anything. */
async function refresh(): Promise<string> {
  const cluster = await json<ClusterInfo>('v1/cluster')
  showRanks(cluster)
  main.hidden = false
  showTraffic(await (await request('metrics')).text())
  const silent = cluster.ranks.filter(({ silentMs }) => silentMs !== undefined).map(({ rank }) => rank)
  if (silent.length > 0)
    return `Rank ${silent.join(', ')} is not answering, so tables and jobs may be out of date.`
  return refreshShared().then(
    () => '',
    (error: unknown) =>
      error instanceof DOMException ? 'Another rank is slow to answer.' : Promise.reject(error as Error),
  )
}

function askForToken(): void {
  showTrouble(hasToken() ? 'That is not this cluster’s token.' : '')
  forgetToken()
  byId<HTMLInputElement>('token').value = ''
  main.hidden = true
  signIn.hidden = false
  byId('token').focus()
}

async function poll(): Promise<void> {
  try {
    showTrouble(await refresh())
  } catch (error) {
    if (!(error instanceof Refusal)) {
      showTrouble(`Connection to ${location.host} lost. Trying again…`)
      showRanksUnknown()
    } else if (error.status === 401) return askForToken()
    else showTrouble(error.message)
  }
  setTimeout(() => void poll(), POLL_MS)
}

signIn.onsubmit = (event) => {
  event.preventDefault()
  setToken(byId<HTMLInputElement>('token').value.trim())
  signIn.hidden = true
  return poll()
}

byId('own-url').textContent = new URL('.', location.href).href.slice(0, -1)
await poll()
