#!/bin/bash
# All that only compiles. It has no deadlines, so .ci/run gives it the time in which the tests wait.
set -euo pipefail
cd "$(dirname "$0")/.."

.ci/lint-native.sh
sh .ci/steps/aarch64.sh programs
sh .ci/steps/sanitizers.sh programs

node_headers="$(dirname "$(dirname "$(readlink -f "$(command -v node)")")")/include/node"
node native/units.js native/binding | xargs aarch64-linux-gnu-g++ -std=gnu++20 -fsyntax-only \
  -DNAPI_VERSION=9 -DNAPI_CPP_EXCEPTIONS -Inative -I"$(node -p "require('node-addon-api').include_dir")" -I"$node_headers"
