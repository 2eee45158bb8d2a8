#!/bin/sh
# A short run of each fuzzer.
set -eu

make -s -f test/native/Makefile -j"$(nproc)" fuzz CXX=clang++ SANITIZE=address,undefined,fuzzer-no-link FUZZ_SECONDS=4
node test/fuzz/fuzz.js --seconds 5 --seed 1
