# The hccl engine's tests run on the stand-in CANN, built for the same target and with the same sanitizers.
STANDIN := $(OUT)/cann-standin
STANDIN_FLAGS := -O1 $(SANITIZER_FLAGS)
include test/cann-standin/Makefile

HCCL_RUNS := $(patsubst %.cc,$(OUT)/%.run,$(wildcard test/native/hccl/*_test.cc))
$(HCCL_RUNS): standin
$(HCCL_RUNS): export ASCEND_HOME_PATH = $(abspath $(STANDIN))
$(HCCL_RUNS): export CANN_STANDIN = a2
