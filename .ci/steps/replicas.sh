#!/bin/sh
# Replicas on a real etcd, and one of each fault on hosts in network namespaces.
set -eu

npm run --silent build:standin
node test/run.js test/replicas/failover.js test/replicas/etcd.js test/replicas/tables.js test/replicas/device-lookups.js
node test/faults/soak.js --replicas --faults 9 --seed 1 --outage-ms 0 --workloads 'tallies|training|weights'
