// What `import ... from 'hcomd'` gives. Nothing here loads the addon.
export { HcomdError } from '../contract/errors.js'
export type { ErrorCode } from '../contract/errors.js'
export { Client } from './client.js'
export type { JobOptions, SwapOptions } from './client.js'
export type { FeatureOptions, FeatureValues, Features } from './features.js'
export type { Job } from './job.js'
export type { JoinOptions } from './join.js'
export type { Region } from './region.js'
export type {
  DeleteOptions,
  LookupOptions,
  LookupResult,
  NearestOptions,
  NearestQuery,
  NearestResult,
  Table,
  WriteOptions,
} from './table.js'
export type { Keys, Rows, Vectors } from './tensors.js'
export type { ClientOptions } from './transport.js'
export type {
  ClusterInfo,
  CollectiveRequest,
  JobInfo,
  JoinPlaces,
  RegionInfo,
  RegionStatus,
  TableDefinition,
  TableInfo,
  TablePatch,
  TransferRequest,
  WeightsDefinition,
  WeightsInfo,
} from './types.js'
export type { DownloadOptions, PublishOptions, Weights, WeightsFile } from './weights.js'
