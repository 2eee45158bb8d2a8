# libFuzzer on what decodes a peer's or a client's bytes. Each corpus stays beside its program, and so does a crashing input:
#
#   make -f test/native/Makefile fuzz CXX=clang++ SANITIZE=address,undefined,fuzzer-no-link FUZZ_SECONDS=600
FUZZ_SECONDS ?= 20
FUZZERS := $(wildcard test/native/fuzz/*_fuzz.cc)
FUZZED_SOURCES := test/native/fuzz/main.cc $(wildcard native/links/ucx/*_streams.cc) \
  $(call units,native/kernels native/links/shm native/memory native/tables)

.PHONY: fuzz
fuzz: $(FUZZERS:%.cc=$(OUT)/%.run)

$(OUT)/%_fuzz.run: $(OUT)/%_fuzz
	@mkdir -p $<-corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=60 -verbosity=0 -print_final_stats=1 -artifact_prefix=$<- $<-corpus

$(OUT)/%_fuzz: $(OUT)/%_fuzz.o $(FUZZED_SOURCES:%.cc=$(OUT)/%.o)
	$(CXX) $(CXXFLAGS) -fsanitize=fuzzer $^ $(LDLIBS) -o $@
