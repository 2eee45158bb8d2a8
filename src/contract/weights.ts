export const DEFAULT_KEEP = 2
/** From the end of the upload. Tens of gigabytes take minutes to reach a disk. */
export const PUBLISH_TIMEOUT_MS = 600_000
export const VERSION_HEADER = 'hcomd-version'
