#!/bin/sh
# The native core's tests under AddressSanitizer with UndefinedBehaviorSanitizer, then ThreadSanitizer.
# An argument is another goal for make.
set -eu

make -s -f test/native/Makefile -j"$(nproc)" SANITIZE=address,undefined "$@"
make -s -f test/native/Makefile -j"$(nproc)" SANITIZE=thread "$@"
