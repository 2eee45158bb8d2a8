#!/bin/sh
# Ascend hosts are mostly aarch64. Cross-compiles the native core with the hccl engine and runs their tests under
# qemu, then compiles the binding.
set -eu

make -s -f test/native/Makefile -j"$(nproc)" CXX=aarch64-linux-gnu-g++ AR=aarch64-linux-gnu-ar OPTIMIZE=-O2 \
  RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu'

node_headers="$(dirname "$(dirname "$(readlink -f "$(command -v node)")")")/include/node"
find native/binding -name '*.cc' | xargs -P"$(nproc)" -n1 aarch64-linux-gnu-g++ -std=gnu++20 -fsyntax-only \
  -DNAPI_VERSION=9 -DNAPI_CPP_EXCEPTIONS -Inative -I"$(node -p "require('node-addon-api').include_dir")" -I"$node_headers"
