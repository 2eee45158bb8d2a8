#!/bin/sh
# The grid of faults and a short soak, on hosts in network namespaces.
set -eu

node test/faults/grid.js
node test/faults/soak.js --faults 20 --seed 1
