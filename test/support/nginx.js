import { spawn } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { request } from 'undici'
import { freePorts, tempDir, until } from './processes.js'

/** A real nginx. `configOf(listen)` gives the inside of its http block. Gives its URL. */
export async function startNginx(t, configOf) {
  const [port, folder] = [await freePorts(), tempDir()]
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${folder}/${kind};`,
  )
  const http = `access_log off; ${temporary.join(' ')}\n${configOf(`127.0.0.1:${port}`)}\n`
  writeFileSync(
    join(folder, 'nginx.conf'),
    `daemon off; master_process off; pid ${folder}/pid; user root; events {} http { ${http} }`,
  )
  const env = { PATH: `${process.env.PATH}:/usr/sbin` }
  const nginx = spawn('nginx', ['-p', folder, '-c', 'nginx.conf', '-e', join(folder, 'errors')], {
    env,
    stdio: ['ignore', 'ignore', 'inherit'],
  })
  t.teardown(() => nginx.kill('SIGKILL'))
  const url = `http://127.0.0.1:${port}`
  await until('nginx', () =>
    request(url, { reset: true }).then(
      ({ body }) => body.dump().then(() => true),
      () => false,
    ),
  )
  return url
}
