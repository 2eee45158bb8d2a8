#!/bin/sh
# Holds native/hccl/abi.h against the headers of the CANN in ASCEND_HOME_PATH. Needs none of its libraries.
set -eu
include="${ASCEND_HOME_PATH:?set it to the root of an installed CANN}/include"
if [ ! -f "$include/hccl/hccl.h" ]; then
  echo "$include has no hccl/hccl.h; set ASCEND_HOME_PATH to the folder above CANN's include" >&2
  exit 1
fi
native="$(dirname "$0")/.."
"${CXX:-g++}" -std=c++20 -fsyntax-only -fno-diagnostics-show-caret -iquote "$native" \
  -isystem "$include" -isystem "$include/experiment" -isystem "$ASCEND_HOME_PATH/pkg_inc" \
  -isystem "$ASCEND_HOME_PATH/pkg_inc/legacy" "$native/hccl/check_cann.cpp"
echo "hcomd's declarations agree with $include"
