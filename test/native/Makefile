# Builds the native core without Node's headers, and runs each test/native/**/*_test.cc against it. From the project root:
#
#   make -f test/native/Makefile -j2
#   make -f test/native/Makefile SANITIZE=thread
#   make -f test/native/Makefile TESTS=test/native/kernels/reduce_test.cc
#   make -f test/native/Makefile CXX=aarch64-linux-gnu-g++ RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu'
#
# A test/native/*.mk may add targets, and change CORE_SOURCES, TESTS or one target's flags.

comma := ,
OUT ?= build/native-tests/$(notdir $(lastword $(CXX)))$(if $(SANITIZE),-$(subst $(comma),-,$(SANITIZE)))
OPTIMIZE ?= $(if $(SANITIZE),-O1,-O3)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)

CPPFLAGS += -Inative -Itest/native -MMD -MP
CXXFLAGS += -std=gnu++20 $(OPTIMIZE) -g1 -Wall -Wextra -Wno-missing-field-initializers -pthread \
  -ffp-contract=off -fno-trapping-math -fno-math-errno $(SANITIZER_FLAGS)
LDLIBS += -ldl

units = $(shell node native/units.js $(1))
CORE_SOURCES := $(call units,$(shell find native -mindepth 1 -type d -not -name binding -not -name ucx))
TESTS := $(sort $(shell find test/native -name '*_test.cc'))

.DEFAULT_GOAL := check
-include $(wildcard test/native/*.mk)

.PHONY: check programs
.SECONDARY:
check: $(TESTS:%.cc=$(OUT)/%.run)
programs: $(TESTS:%.cc=$(OUT)/%)

$(OUT)/%_test.run: $(OUT)/%_test
	$(RUNNER) $<

$(OUT)/%_test: $(OUT)/%_test.o $(OUT)/test/native/main.o $(OUT)/core.a
	$(CXX) $(CXXFLAGS) $(LDFLAGS) $(filter %.o,$^) $(OUT)/core.a $(LDLIBS) -o $@

$(OUT)/core.a: $(CORE_SOURCES:%.cc=$(OUT)/%.o)
	$(RM) $@
	$(AR) qcs $@ $^

$(OUT)/%.o: %.cc
	@mkdir -p $(@D)
	$(CXX) $(CPPFLAGS) $(CXXFLAGS) -c $< -o $@

-include $(shell find $(OUT) -name '*.d' 2>/dev/null)
