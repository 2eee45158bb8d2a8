#!/bin/sh
# A short run of each fuzzer of link messages.
set -eu

make -s -f test/native/Makefile -j"$(nproc)" fuzz CXX=clang++ SANITIZE=address,undefined,fuzzer-no-link FUZZ_SECONDS=10
