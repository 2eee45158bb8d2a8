// The API's JSON, by way of openapi.yaml. `npm run build:types` generates ./openapi.ts from it.
import type { operations } from './openapi.js'

type Json<Message> = Message extends { content: { 'application/json': infer Body } } ? Body : never
type Sent<Name extends keyof operations> = Json<NonNullable<operations[Name]['requestBody']>>
type Answer<Name extends keyof operations> = operations[Name]['responses'] extends { 200: infer Reply }
  ? Json<Reply>
  : never

export type ClusterInfo = Answer<'getCluster'>
export type TableDefinition = Sent<'putTable'>
export type TablePatch = Sent<'patchTable'>
export type TableInfo = Answer<'getTable'>
export type RegionDefinition = Sent<'putRegion'>
export type RegionInfo = Answer<'putRegion'>
export type RegionStatus = Answer<'getRegion'>
export type CollectiveRequest = Sent<'startCollective'>
export type TransferRequest = Sent<'startTransfer'>
export type JobInfo = Answer<'getJob'>
export type ClusterEvent = Json<operations['watchEvents']['responses'][101]>
export type WeightsDefinition = Sent<'putWeights'>
export type WeightsInfo = Answer<'getWeights'>
export type WeightsSummary = Answer<'listWeights'>['items'][number]
export type PublishRequest = Sent<'publishWeights'>
export type JoinPlaces = Pick<
  operations['joinCollective']['parameters']['query'],
  `${'input' | 'output'}${'Region' | 'Offset' | 'Generation'}`
>
