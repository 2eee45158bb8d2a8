#!/bin/bash
# Checks the format of all C++, and runs clang-tidy on the files given, or else on all of native/.
set -euo pipefail
cd "$(dirname "$0")/.."

find native test bench -name '*.cc' -o -name '*.cpp' -o -name '*.h' | xargs clang-format --dry-run --Werror

node_headers=$(node -p "path.resolve(process.execPath, '../../include/node')")
addon_api=$(node -p "require('node-addon-api').include_dir")
if [ $# -gt 0 ]; then printf '%s\n' "$@"; else find native -mindepth 1 -type d | sort | xargs node native/units.js; fi |
  xargs -P "$(nproc)" -I FILE clang-tidy --quiet FILE -- -std=gnu++20 -fno-caret-diagnostics -Inative \
    -isystem "$node_headers" -isystem "$addon_api" -DNAPI_VERSION=9 -DNAPI_CPP_EXCEPTIONS
