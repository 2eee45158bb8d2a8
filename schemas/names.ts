// The schemas that have a name in openapi.yaml, and so a type in generated clients.
import { AttachTicket, Pin } from './attachments.js'
import { SnapshotInfo } from './backups.js'
import { Problem } from './basics.js'
import { ClusterInfo } from './cluster.js'
import {
  CollectiveRequest,
  FusionPlan,
  FusionPlanRequest,
  Place,
  Plan,
  TransferRequest,
} from './collectives.js'
import { EngineList } from './engines.js'
import { Event, GapEvent, JobEvent, RankEvent, ShardEvent } from './events.js'
import { FeatureGradientBody, FeatureLookupBody } from './features.js'
import { Fusion, Group, GroupDefinition } from './groups.js'
import { DeviceInfo } from './hccl.js'
import { Job, JobList } from './jobs.js'
import { InferRequest } from './kserve.js'
import { MessageEvent, MessageStatus } from './messages.js'
import { RegionDefinition, RegionInfo, RegionStatus, RegionTicket } from './regions.js'
import { DeleteBody, LookupBody, LookupResult, NearestBody, WriteBody } from './rows.js'
import { SwapRequest, TableDefinition, TableInfo, TablePatch } from './tables.js'
import {
  PublishRequest,
  WeightsDefinition,
  WeightsEvent,
  WeightsStatus,
  WeightsSummary,
  WeightsTicket,
} from './weights.js'

export const namedSchemas: Record<string, object> = {
  ...{ Problem, ClusterInfo, DeviceInfo, EngineList, SnapshotInfo, InferRequest },
  ...{ TableDefinition, TablePatch, TableInfo, SwapRequest, LookupBody, LookupResult, WriteBody, DeleteBody },
  ...{ NearestBody, FeatureLookupBody, FeatureGradientBody },
  ...{ RegionDefinition, RegionInfo, RegionStatus, RegionTicket, AttachTicket, Pin, Place, TransferRequest },
  ...{ WeightsDefinition, WeightsSummary, WeightsStatus, WeightsTicket, PublishRequest },
  ...{ Group, GroupDefinition, Fusion, FusionPlan, FusionPlanRequest, CollectiveRequest, Plan, Job, JobList },
  ...{ MessageStatus, Event, JobEvent, RankEvent, ShardEvent, WeightsEvent, MessageEvent, GapEvent },
}

export const tagDescriptions = {
  Tables: 'Embedding tables and their rows',
  Features: 'Lookups and gradients of many tables at once',
  Regions: 'Registered memory on each rank',
  Weights: "Versions of a model's weights",
  Groups: 'Sets of ranks',
  Collectives: 'Starting, joining and planning them',
  Jobs: 'What has been started',
  Messages: 'Tagged bytes between ranks',
  Backups: 'What hcomd backup and restore use',
  WebSockets: 'Events, and calls over one socket',
  Cluster: 'Ranks, health and limits',
  KServe: 'Tables as models of the Open Inference Protocol',
}
