// Runs a test program's TESTs, or those whose name contains the first argument, and prints TAP.
#include <iostream>
#include <utility>
#include <vector>

#include "check.h"

namespace hcomd::test {

static auto& tests() {
  static std::vector<std::pair<std::string_view, void (*)()>> all;
  return all;
}

bool add(const char* name, void (*body)()) noexcept {
  tests().emplace_back(name, body);
  return true;
}

}  // namespace hcomd::test

int main(int argc, char** argv) {
  int ran = 0;
  int failed = 0;
  for (const auto& [name, body] : hcomd::test::tests()) {
    if (argc > 1 && name.find(argv[1]) == std::string_view::npos) continue;
    ran++;
    try {
      body();
      std::cout << "ok " << ran << " - " << name << '\n';
    } catch (const std::exception& error) {
      failed++;
      std::cout << "not ok " << ran << " - " << name << "\n# " << error.what() << '\n';
    }
    std::cout.flush();
  }
  std::cout << "1.." << ran << '\n';
  return ran > 0 && failed == 0 ? 0 : 1;
}
