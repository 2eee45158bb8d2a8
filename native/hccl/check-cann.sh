#!/bin/sh
# Holds native/hccl/abi.h against the headers of each CANN whose root is given, or else of the one in
# ASCEND_HOME_PATH. No one release has all of them: 8.1 and 9.2 do between them. Needs no library.
set -eu
[ $# -gt 0 ] || set -- "${ASCEND_HOME_PATH:?set it to the root of an installed CANN, or give roots as arguments}"
native="$(dirname "$0")/.."
for root in "$@"; do
  include="$root/include"
  if [ ! -f "$include/hccl/hccl.h" ]; then
    echo "$include has no hccl/hccl.h; give the folder above CANN's include" >&2
    exit 1
  fi
  present=$(grep -ow -e aclrtGetPhyDevIdByUserDevId -e aclrtMemGetAddressRange "$include/acl/acl_rt.h" | sed 's/^/-DHAS_/')
  # CANN 9 deprecates aclsysGetCANNVersion, which is all that CANN 8 has.
  "${CXX:-g++}" -std=c++20 -fsyntax-only -fno-diagnostics-show-caret -Wno-deprecated-declarations $present \
    -iquote "$native" -isystem "$include" -isystem "$include/experiment" -isystem "$include/experiment/runtime" \
    -isystem "$include/experiment/msprof" -isystem "$root/pkg_inc" -isystem "$root/pkg_inc/legacy" \
    -isystem "$root/pkg_inc/runtime" -isystem "$root/pkg_inc/profiling" "$native/hccl/check_cann.cpp"
  echo "hcomd's declarations agree with $include"
done
