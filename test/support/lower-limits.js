// For `node --import`: lowers a rank's limits to those in LOWER_LIMITS, where the real ones take gigabytes to reach.
import { pathToFileURL } from 'node:url'

const { limits } = await import(new URL('../contract/limits.js', pathToFileURL(process.argv[1])))
Object.assign(limits, JSON.parse(process.env.LOWER_LIMITS))
