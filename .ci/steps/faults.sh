#!/bin/sh
# On hosts in network namespaces: firewalls and a slow line, a third of the grid of faults, and a short soak.
set -eu

node test/faults/hosts.js
node test/faults/grid.js --third
node test/faults/soak.js --faults 12 --seed 1 --outage-ms 0
