// The faults that a test has asked for. disk.js writes them to a file, and may change them while a rank runs.
#pragma once

#include <regex.h>

#include <cstdio>
#include <cstdlib>
#include <list>
#include <string>

namespace power {

enum class Action { kNone, kStop, kEio, kEnospc, kHang, kSkip };

struct Fault {
  Action action = Action::kNone;
  bool afterShortWrite = false;
};

// Not thread-safe: the shim's lock guards it.
class Plan {
 public:
  // Counting starts anew whenever the text differs from the last.
  void update(const std::string& text) {
    if (text == text_) return;
    text_ = text;
    for (Rule& rule : rules_) regfree(&rule.pattern);
    rules_.clear();
    size_t start = text.find('\n') + 1;
    for (size_t end; (end = text.find('\n', start)) != std::string::npos; start = end + 1)
      add(text.substr(start, end - start));
  }

  // `call` is "KIND PATH". Every rule counts it, and the first that is due decides.
  Fault faultFor(const std::string& call) {
    Fault fault;
    for (Rule& rule : rules_) {
      if (!rule.isDue(call)) continue;
      if (fault.action == Action::kNone) fault = {Action(rule.action), rule.shortWrite && !rule.fired};
      rule.fired = true;
    }
    return fault;
  }

  bool looksFull() const {
    for (const Rule& rule : rules_)
      if (rule.fired && rule.statfsAgrees) return true;
    return false;
  }

 private:
  struct Rule {
    int action, nth, later, lasting, shortWrite, statfsAgrees;
    regex_t pattern;
    bool fired = false;

    bool isDue(const std::string& call) {
      const bool matches = regexec(&pattern, call.c_str(), 0, nullptr, 0) == 0;
      if (fired) return lasting && matches;
      if (nth > 0) nth -= matches;
      return nth == 0 && later-- == 0;
    }
  };

  void add(const std::string& line) {
    Rule& rule = rules_.emplace_back();
    int patternAt = 0;
    const int fields = sscanf(line.c_str(), "%d %d %d %d %d %d %n", &rule.action, &rule.nth, &rule.later,
                              &rule.lasting, &rule.shortWrite, &rule.statfsAgrees, &patternAt);
    if (fields == 6 && regcomp(&rule.pattern, &line[patternAt], REG_EXTENDED | REG_NOSUB) == 0) return;
    fprintf(stderr, "cannot read the fault rule: %s\n", line.c_str());
    abort();
  }

  std::string text_;
  std::list<Rule> rules_;
};

}  // namespace power
