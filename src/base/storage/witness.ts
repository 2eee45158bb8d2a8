// Each rank notes how far its peers' folders have come, and tells them when they meet. One that is behind stops.
import { join } from 'node:path'
import { HcomdError, StartError } from '../../contract/errors.js'
import type { Cluster, Method } from '../cluster/cluster.js'
import { ACCEPT_OLDER_FILE, type DataFolder } from './data-folder.js'
import type { Sighting } from './lineage.js'
import { Note } from './note.js'

interface Account {
  own: Sighting
  /** Of the rank that is told. */
  seen: Sighting[]
}

/** The first change after a pause is told at once, and a stream of them this often. */
const TELL_EVERY_MS = 50
/** A rank that started on an empty mount point may get its real folder back. */
const FOLDERS_KEPT = 4

export class Witness {
  /** By rank, its latest folder first. */
  readonly #seen: Sighting[][]
  readonly #note: Note<Sighting[][]>
  readonly #compare: Method<Account, Account>
  readonly #tell: (rank: number, sighting: Sighting) => void
  #pause: { untold: boolean } | undefined

  constructor(
    private readonly cluster: Cluster,
    private readonly folder: DataFolder,
  ) {
    this.#note = new Note(join(folder.path, 'peers'))
    this.#seen = this.#note.read() ?? cluster.ranks.map(() => [])
    this.#compare = cluster.method('folder.compare', (account: Account, from) => {
      this.#requireCurrent(account, from)
      return this.#accountFor(from)
    })
    this.#tell = cluster.notice('folder.advanced', (sighting: Sighting, from) => {
      if (cluster.membership.peers[from]!.session?.caughtUp) this.#see(from, sighting)
    })
    folder.lineage.on('advanced', () => this.#tellAll())
    // For what changed while the two were meeting.
    cluster.on('state', (rank, state) => {
      if (state === 'up' && rank !== cluster.rank) this.#tell(rank, folder.lineage.present)
      if (state === 'up' && cluster.readiness.hasJoined) void this.#note.write(this.#seen)
    })
  }

  /** Before anything else passes between the two. When it resolves, neither folder is behind. */
  async compareWith(rank: number): Promise<void> {
    const account = await this.#compare(rank, this.#accountFor(rank), { whileStarting: true })
    this.#requireCurrent(account, rank)
    this.#see(rank, account.own)
  }

  close(): Promise<void> {
    return this.#note.sync()
  }

  #accountFor(rank: number): Account {
    return { own: this.folder.lineage.present, seen: this.#seen[rank]! }
  }

  #requireCurrent({ seen }: Account, from: number): void {
    const { path, lineage } = this.folder
    if (seen.every((sighting) => lineage.includes(sighting))) return
    const message =
      `${path} has gone back in time: rank ${from} has seen it with changes that it no longer has. Nothing was deleted. ` +
      "Put its latest state back, or restore every rank's folder from the same backup. " +
      `To serve its older rows beside the other ranks' newer ones, create the file ${join(path, ACCEPT_OLDER_FILE)}.`
    this.cluster.membership.emit('fatal', new StartError(message))
    throw new HcomdError('CONFLICT', 'its data folder has gone back in time; see its log')
  }

  #see(rank: number, sighting: Sighting): void {
    const known = this.#seen[rank]!
    const isSame = ({ folderId }: Sighting) => folderId === sighting.folderId
    if (known.some((each) => isSame(each) && each.position > sighting.position)) return
    this.#seen[rank] = [sighting, ...known.filter((each) => !isSame(each))].slice(0, FOLDERS_KEPT)
    // A start that is refused changes no file.
    if (this.cluster.readiness.hasJoined) void this.#note.write(this.#seen)
  }

  #tellAll(): void {
    if (this.#pause) return void (this.#pause.untold = true)
    const { present } = this.folder.lineage
    for (const { rank } of this.cluster.membership.others) this.#tell(rank, present)
    const pause = (this.#pause = { untold: false })
    setTimeout(() => {
      this.#pause = undefined
      if (pause.untold) this.#tellAll()
    }, TELL_EVERY_MS).unref()
  }
}
