#!/bin/sh
# The conformance suite's longer runs on the stand-in CANN.
set -eu

npm run --silent build:standin
node test/conformance/hccl-wide.js
