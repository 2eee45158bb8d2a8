// Keeps tokens, secrets and passwords from other users: out of the process list, and out of messages.
const SECRET_FLAG = /^--(token|peer-secret|etcd-password)(=|$)/

/** Any user can read a command line, and only its process can overwrite it. */
export function hideSecretArguments(): void {
  const given = [process.argv0, ...process.execArgv, ...process.argv.slice(1)]
  const shown = given.map((word, at) => {
    const [flag, , equals] = SECRET_FLAG.exec(word) ?? []
    if (equals) return `${flag}*`
    return SECRET_FLAG.exec(given[at - 1] ?? '')?.[2] === '' ? '*' : word
  })
  if (shown.some((word, at) => word !== given[at])) process.title = shown.join(' ')
}

/** A usage error repeats what was typed, which may be a misspelt `--token=...`, a URL's password or a PEM key. */
export function withoutSecrets(message: string): string {
  return message
    .replace(/('--?[\w-]+=).*'/g, "$1...'")
    .replace(/:\/\/[^\s/]*@/g, '://...@')
    .replace(/-----BEGIN [A-Z ]*PRIVATE KEY[^"']*/g, '...')
}
