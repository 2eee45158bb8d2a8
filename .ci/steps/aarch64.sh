#!/bin/sh
# Ascend hosts are mostly aarch64. Cross-compiles the native core with the hccl engine and runs their tests under
# qemu. An argument is another goal for make.
set -eu

make -s -f test/native/Makefile -j"$(nproc)" CXX=aarch64-linux-gnu-g++ AR=aarch64-linux-gnu-ar OPTIMIZE=-O2 \
  RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu' "$@"
