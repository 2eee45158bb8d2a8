// The Unix socket on which a client trades a ticket for a file's descriptor. docs/attach.md has the protocol.
import { hash } from 'node:crypto'
import { once } from 'node:events'
import { chmodSync, existsSync, lstatSync, mkdirSync, rmSync } from 'node:fs'
import { createServer, type Server, type Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { Serial } from '../../base/serial.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'

/** `sun_path`, without its last zero. */
const LONGEST_PATH_BYTES = 107
const LONGEST_LINE_BYTES = 256
const OPEN_TO_READ = 0o755

export interface SocketPlace {
  path: string
  /** Whether the folder is the default one, under a name that another user could have taken first. */
  inSharedFolder: boolean
}

/** The name is the same after a restart, which so replaces what a crash left, and differs between clusters. */
export function socketPlaceOf(settings: {
  rank: number
  urls: URL[]
  dataDir: string
  socketDir?: string
}): SocketPlace {
  const { rank, urls, dataDir, socketDir } = settings
  const folder = socketDir ?? join(tmpdir(), `hcomd-sockets-${process.getuid!()}`)
  const mark = hash('sha256', `${urls[rank]!.origin} ${resolve(dataDir)}`).slice(0, 8)
  return { path: resolve(folder, `rank-${rank}-${mark}.sock`), inSharedFolder: socketDir === undefined }
}

/** Answers on the socket, or throws. */
type Redeem = (ticket: string, socket: Socket) => void

function makeFolder({ path, inSharedFolder }: SocketPlace): void {
  const folder = dirname(path)
  // Whatever the umask: the ticket is the right, and workers may run as other users.
  if (mkdirSync(folder, { recursive: true }) !== undefined) chmodSync(folder, OPEN_TO_READ)
  const { uid, mode } = lstatSync(folder)
  if (inSharedFolder && (uid !== process.getuid!() || (mode & 0o022) !== 0))
    throw new Error('other users can write to its folder')
}

function refuse(socket: Socket, error: unknown): void {
  socket.end(`${JSON.stringify({ error: HcomdError.from(error).toProblem() })}\n`, () => socket.destroy())
}

export class AttachSocket {
  readonly #opening = new Serial()
  #server: Server | undefined
  #connections = 0

  constructor(
    private readonly place: SocketPlace,
    private readonly redeem: Redeem,
  ) {}

  /** Listens from the first use on, and again if a cleaner of temporary files has removed the name. Gives the path. */
  open(): Promise<string> {
    const { path } = this.place
    return this.#opening.run(async () => {
      if (this.#server && existsSync(path)) return path
      this.close()
      try {
        if (Buffer.byteLength(path) > LONGEST_PATH_BYTES) throw new Error('the path is too long for a socket')
        makeFolder(this.place)
        rmSync(path, { force: true })
        const server = createServer((socket) => this.#serve(socket)).unref()
        await once(
          server.listen({ path, backlog: limits.attachments, readableAll: true, writableAll: true }),
          'listening',
        )
        // A failed accept loses only that client.
        this.#server = server.on('error', () => {})
      } catch (error) {
        const detail = `this rank cannot listen on ${path} (${(error as Error).message}); start it with another --socket-dir`
        throw new HcomdError('UNSUPPORTED', detail)
      }
      return path
    })
  }

  /** Removes the name. Clients that are connected stay so. */
  close(): void {
    this.#server?.close()
    this.#server = undefined
  }

  #serve(socket: Socket): void {
    this.#connections++
    const late = new HcomdError(
      'TIMEOUT',
      `no ticket came within ${limits.attachTicketMs} ms (attachTicketMs)`,
    )
    const timer = setTimeout(refuse, limits.attachTicketMs, socket, late)
    socket.on('error', () => {})
    socket.on('close', () => {
      this.#connections--
      clearTimeout(timer)
    })
    let line = ''
    const onData = (chunk: Buffer): void => {
      line += chunk.toString('latin1', 0, LONGEST_LINE_BYTES)
      if (!line.includes('\n') && line.length < LONGEST_LINE_BYTES) return
      clearTimeout(timer)
      socket.off('data', onData).on('data', () => socket.destroy())
      try {
        if (!/^[^\n]*\n$/.test(line)) throw invalid('send the ticket and a newline, and nothing else')
        if (this.#connections > limits.attachments)
          throw new HcomdError(
            'BUSY',
            `this rank has ${limits.attachments} attachments (attachments); close some`,
          )
        this.redeem(line.trim(), socket)
      } catch (error) {
        refuse(socket, error)
      }
    }
    socket.on('data', onData)
    // Those past the limit still get their answer, but not without number.
    if (this.#connections > 2 * limits.attachments) socket.destroy()
  }
}
