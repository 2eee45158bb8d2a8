#include "fuzz/input.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  hcomd::fuzz::Input input({data, size});
  try {
    hcomd::fuzz::run(input);
  } catch (const hcomd::Error&) {
    // Refused, as bad input should be.
  }
  return 0;
}
