# The ucx link's test needs UCX, and is left out without it.
UCX_TEST := test/native/links/ucx_test

ifeq ($(if $(RUNNER),,$(shell pkg-config --exists ucx && echo found)),found)
$(OUT)/$(UCX_TEST): $(patsubst %.cc,$(OUT)/%.o,$(call units,native/links/ucx))
$(OUT)/$(UCX_TEST): LDLIBS += $(shell pkg-config --libs ucx)
$(OUT)/$(UCX_TEST).run: export UCX_MEM_EVENTS = no
$(OUT)/$(UCX_TEST).run: export UCX_ERROR_SIGNALS =
else
TESTS := $(filter-out $(UCX_TEST).cc,$(TESTS))
$(info Skipping $(UCX_TEST): there is no UCX for this target.)
endif
