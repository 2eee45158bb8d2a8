// node native/units.js FOLDER...: writes a translation unit for each folder, and prints the files to compile.
// The standard headers cost more than most sources, so a folder's are compiled as one, and share their names.
import { existsSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from 'node:fs'

/** It needs libstdc++'s old string. */
const STANDS_ALONE = /^#define _GLIBCXX_USE_CXX11_ABI/m

mkdirSync('build/units', { recursive: true })
for (const folder of process.argv.slice(2)) {
  const sources = readdirSync(folder)
    .filter((name) => name.endsWith('.cc'))
    .sort()
    .map((name) => `${folder}/${name}`)
  const alone = sources.filter((source) => STANDS_ALONE.test(readFileSync(source, 'utf8')))
  const unit = `build/units/${folder.replaceAll('/', '-')}.cc`
  const text = sources
    .filter((source) => !alone.includes(source))
    .map((source) => `#include "../../${source}"  // NOLINT(bugprone-suspicious-include)\n`)
    .join('')
  // make goes by the file's time.
  if (!existsSync(unit) || readFileSync(unit, 'utf8') !== text) writeFileSync(unit, text)
  console.log([unit, ...alone].join('\n'))
}
