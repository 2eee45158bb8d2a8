import type { SingleBar } from 'cli-progress'
import { Command } from 'commander'
import type { Client, JobInfo } from '../client/index.js'
import type { Weights } from '../client/weights.js'
import { HcomdError } from '../contract/errors.js'
import { limits } from '../contract/limits.js'
import { clientOf } from './client.js'
import { catchStopSignal } from './exit.js'
import { progressBar } from './file-task.js'
import { counted } from './formats/rows.js'
import { type Model, openModel } from './model-files.js'
import { type ClientFlags, option, wholeNumber, withClientOptions } from './options.js'
import { formatSize } from './sizes.js'

interface PublishFlags extends ClientFlags {
  keep?: number
  durable: boolean
}

/** A name that exists keeps its definition, unless the flags ask for another, which is refused. */
async function createIfAbsent(weights: Weights, { keep, durable }: PublishFlags): Promise<void> {
  const existing = await weights.describe().catch((error: unknown) => {
    if (!(error instanceof HcomdError) || error.code !== 'NOT_FOUND') throw error
  })
  if (!existing) return void (await weights.create({ keep, durable }))
  if ((keep ?? existing.keep) === existing.keep && (durable || !existing.durable)) return
  const definition = `keep ${existing.keep} and durable ${existing.durable}`
  throw new HcomdError(
    'CONFLICT',
    `the weights ${weights.name} exist with ${definition}; leave out those flags`,
  )
}

/** Ctrl-C cuts the upload or cancels the job. Either leaves the current version as it was. */
async function send(client: Client, weights: Weights, model: Model, bar: SingleBar): Promise<JobInfo> {
  const show = (stage: string, doneBytes: number): void =>
    bar.update(doneBytes, { stage, size: `${formatSize(doneBytes)} of ${formatSize(model.bytes)}` })
  async function* file(): AsyncGenerator<Buffer> {
    let sentBytes = 0
    for await (const piece of model.read()) {
      yield piece
      show('uploading ', (sentBytes += piece.length))
    }
  }
  bar.start(model.bytes, 0, { stage: 'uploading ', size: '' })
  let latest = await weights.publish(file, { wait: false, timeoutMs: limits.jobTimeoutMs })
  const job = client.job(latest.id)
  catchStopSignal(() => void job.cancel().catch(() => process.exit(1)))
  for await (latest of job.progress())
    show('delivering', Math.min(...latest.ranks.map(({ doneBytes }) => doneBytes)))
  return latest
}

async function publish(name: string, path: string, flags: PublishFlags): Promise<void> {
  const model = await openModel(path, (notice) => console.error(`Note: ${notice}.`))
  const client = clientOf(flags)
  const weights = client.weights(name)
  const bar = progressBar('{stage} {bar} {percentage}% | {size} | {duration_formatted}')
  try {
    await createIfAbsent(weights, flags)
    const {
      version,
      ranks,
      skippedRanks = [],
    } = await send(client, weights, model, bar).finally(() => bar.stop())
    const source = `${model.tensors} tensors${model.files > 1 ? ` from ${model.files} files` : ''}`
    console.log(
      `Published version ${version} of ${name} to ${counted(ranks.length, 'rank')}: ${source}, ${formatSize(model.bytes)}.`,
    )
    if (skippedRanks.length > 0)
      console.error(`Note: ranks that are down fetch it when they are back: ${skippedRanks.join(', ')}.`)
  } finally {
    await model.close()
  }
}

export function publishCommand(): Command {
  const command = new Command('publish')
    .description('publish a new version of weights, and create their name if need be')
    .argument('<name>', "the weights' name")
    .argument('<path>', "a safetensors file, or a sharded model's folder or index")
    .addOption(
      option('--keep <count>', 'for a new name: how many versions are kept (default: 2)').argParser(
        wholeNumber(1, limits.keptVersions),
      ),
    )
    .option('--no-durable', 'for a new name: keep the versions in memory only')
    .addHelpText(
      'after',
      '\nExamples:\n  hcomd publish policy model.safetensors\n  hcomd publish policy checkpoints/step-900',
    )
    .action(publish)
  return withClientOptions(command)
}
