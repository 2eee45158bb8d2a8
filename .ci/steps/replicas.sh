#!/bin/sh
# Replicas on a real etcd, and one of each fault on hosts in network namespaces.
set -eu

node test/run.js test/replicas/failover.js test/replicas/etcd.js test/replicas/tables.js
node test/replicas/soak.js --faults 8 --seed 1 --servers a,a,b
