// The console: it polls the rank that served it, and follows jobs on the event socket.
import type { ClusterInfo, TableInfo, WeightsSummary } from '../client/types.js'
import { Refusal, hasToken, json, request, setToken } from './api.js'
import { byId } from './dom.js'
import { followJobs } from './jobs.js'
import { offerTables } from './lookup-box.js'
import { showRanks } from './ranks.js'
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

async function refresh(): Promise<void> {
  showRanks(await json<ClusterInfo>('v1/cluster'))
  main.hidden = false
  showTraffic(await (await request('metrics')).text())
  const { items } = await json<{ items: TableInfo[] }>('v1/tables')
  showTables(items)
  offerTables(items)
  showWeights((await json<{ items: WeightsSummary[] }>('v1/weights')).items)
  followJobs()
}

function askForToken(): void {
  showTrouble(hasToken() ? 'That is not this cluster’s token.' : '')
  main.hidden = true
  signIn.hidden = false
  byId('token').focus()
}

async function poll(): Promise<void> {
  try {
    await refresh()
    showTrouble('')
  } catch (error) {
    if (!(error instanceof Refusal)) showTrouble(`Connection to ${location.host} lost. Trying again…`)
    else if (error.status === 401) return askForToken()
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

await poll()
