# Builds the stand-in CANN into $(STANDIN)/lib64. From the project root: npm run build:standin
STANDIN ?= build/cann-standin
STANDIN_FLAGS ?= -O1
here := test/cann-standin

# Like CANN, it is built with the old libstdc++ string.
standin_compile = $(CXX) -std=gnu++20 $(STANDIN_FLAGS) -Wall -Wextra -Wno-missing-field-initializers -pthread -fPIC \
  -fvisibility=hidden -D_GLIBCXX_USE_CXX11_ABI=0 -Inative
standin_headers := $(wildcard $(here)/*.h) native/hccl/abi.h
standin_sources := $(sort $(filter-out %/exports.cc,$(wildcard $(here)/*.cc)))

.PHONY: standin
standin: $(foreach name,ascendcl runtime hccl hcomm hcom_graph_adaptor,$(STANDIN)/lib64/lib$(name).so)

$(STANDIN)/lib64/lib%.so: $(here)/exports.cc $(STANDIN)/lib64/standin.so
	$(standin_compile) -shared -DLIBRARY_$* $< -L$(@D) -l:standin.so -Wl,-rpath,'$$ORIGIN' -o $@

# As one translation unit, which reads the standard headers once.
$(STANDIN)/lib64/standin.so: $(standin_sources) $(standin_headers)
	@mkdir -p $(@D)
	$(standin_compile) -shared -Wl,--no-undefined $(addprefix -include ,$(standin_sources)) -x c++ /dev/null -o $@
