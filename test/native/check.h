#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "error.h"

// The native tests' whole framework. A failed check throws, which ends its test and fails the program.
namespace hcomd::test {

bool add(const char* name, void (*body)()) noexcept;

struct Failure : std::runtime_error {
  Failure(const char* file, int line, const std::string& what)
      : std::runtime_error(text(file, ":", line, ": ", what)) {}
};

// The code of the Error that `body` throws, or "nothing".
template <typename Body>
std::string_view codeThrownBy(const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.code;
  }
  return "nothing";
}

}  // namespace hcomd::test

#define TEST(name)                                                 \
  static void name();                                              \
  static const bool name##Added = ::hcomd::test::add(#name, name); \
  static void name()

// Further arguments are printed when the check fails.
#define CHECK(condition, ...)                                                                   \
  do {                                                                                          \
    if (!(condition)) {                                                                         \
      throw ::hcomd::test::Failure(__FILE__, __LINE__,                                          \
                                   ::hcomd::text(#condition __VA_OPT__(, ": ", ) __VA_ARGS__)); \
    }                                                                                           \
  } while (false)

#define CHECK_THROWS(expectedCode, ...)                                    \
  do {                                                                     \
    const auto thrown = ::hcomd::test::codeThrownBy([&] { __VA_ARGS__; }); \
    CHECK(thrown == (expectedCode), #__VA_ARGS__, " threw ", thrown);      \
  } while (false)
