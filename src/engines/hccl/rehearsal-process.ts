// The child process of rehearsal.ts. It has a small heap of its own, and lives until it is killed.
import { Device } from '../../base/addon/device.js'
import { dieWithParent } from '../../base/addon/process.js'
import { Runtime } from '../../base/addon/runtime.js'
import { limits } from '../../contract/limits.js'
import { type HcomEnd, hcomEnd } from './hcom-end.js'
import { Landing } from './landing.js'
import type { Cue, RehearsalSetting, Response } from './rehearsal.js'

const HEAP_BYTES = 1 << 20

let end: HcomEnd

async function setUp({ rank, worldSize, device: id, rankTable }: RehearsalSetting): Promise<HcomEnd> {
  const runtime = new Runtime({
    rank,
    worldSize,
    hostAddress: '127.0.0.1',
    limitBytes: HEAP_BYTES,
    maxMessageBytes: 0,
  })
  const die = (): void => void process.kill(process.pid, 'SIGKILL')
  const device = new Device({ id, stuckMs: limits.deviceCallMs, onStuck: die, onBroken: die })
  return hcomEnd(await Landing.open(device, runtime), rankTable)
}

async function take(cue: Cue): Promise<Response> {
  if (cue.step === 'open') return { offer: await (end = await setUp(cue.setting)).open() }
  await end.prove(cue.offers)
  return {}
}

dieWithParent()
process.on('message', (cue: Cue) => {
  void take(cue)
    .catch((error: Error) => ({ failure: error.message }))
    .then((response) => process.send!(response))
})
