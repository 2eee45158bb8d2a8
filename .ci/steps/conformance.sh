#!/bin/sh
# The suites that npm test runs on one layout, on all the others and on each of the stand-in's chips.
set -eu

npm run --silent build:standin
node test/conformance/hccl-wide.js &
hccl=$!
node test/run.js test/conformance/shm-wide.js test/conformance/ucx-wide.js || failed=1
node test/run.js test/tables/wide.js test/hccl/doctor-wide.js || failed=1
wait $hccl
exit "${failed:-0}"
