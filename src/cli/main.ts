#!/usr/bin/env node
import { currentBundle } from './bundle/load.js'

const { run } = currentBundle() ?? (await import('./program.js'))
await run()
