#!/bin/sh
# The conformance suite's longer runs, on the host engine and on the stand-in CANN.
set -eu

node test/conformance/shm-wide.js
npm run --silent build:standin
node test/conformance/hccl-wide.js
