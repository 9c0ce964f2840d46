# A thin front to the CMake presets and to scripts/. docs/building.md describes the targets.

PREFIX ?= /usr/local
# Paths reach commands through the environment, so that neither make nor the shell interprets them.
# A leading ~/ is the exception, since only some shells expand it after an equals sign.
as_path = $(if $(filter ~/%,$(firstword $(1))),$(HOME)$(subst ///~,,///$(1)),$(1))
override PREFIX := $(call as_path,$(value PREFIX))
override DATA := $(call as_path,$(value DATA))
export PREFIX DATA

build_packages := g++ cmake ninja-build libhwy-dev libfmt-dev libcli11-dev nlohmann-json3-dev zlib1g-dev
test_packages := $(build_packages) libgtest-dev
need := $(if $(filter no,$(SETUP)),@:,@scripts/install-packages.sh)

# $(call build,preset[,target])
build = cmake --preset $(1) --log-level=WARNING && cmake --build --preset $(1) $(if $(2),--target $(2))

.NOTPARALLEL:
.PHONY: all demo install bench test test-all test-python test-cuda test-sanitizers test-aarch64 gpu-pack gpu-check \
        lint format clean

all:
	$(need) $(test_packages)
	$(call build,release,anydnn_cli)

demo:
	$(need) $(build_packages) $(if $(DATA),,dataset-fashion-mnist)
	$(call build,demo,anydnn_cli)
	build/demo/bin/anydnn demo $(if $(DATA),--data "$$DATA")

install: all
	cmake --install build/release --prefix "$$PREFIX"

bench: all
	bench/run.sh $(ARGS)

test:
	$(need) $(test_packages)
	$(call build,release)
	ctest --preset release

test-all: test lint test-python test-cuda test-sanitizers test-aarch64

test-python:
	$(need) $(test_packages) python3-venv pkg-config
	$(call build,release,anydnn_cli anydnn_cuda_emulated reference_dump)
	ANYDNN_BIN="$$PWD/build/release/bin/anydnn" scripts/with-python.sh test pytest

test-cuda:
	$(need) $(test_packages) python3-venv
	scripts/with-cuda.sh cmake --preset cuda --log-level=WARNING
	cmake --build --preset cuda
	ctest --preset cuda

test-sanitizers:
	$(need) $(test_packages)
	$(call build,asan)
	ctest --preset asan
	$(call build,tsan)
	ctest --preset tsan

test-aarch64:
	$(need) cmake ninja-build g++-aarch64-linux-gnu qemu-user
	scripts/fetch-libraries.sh arm64 build/aarch64/root
	$(call build,aarch64)
	ctest --preset aarch64

gpu-pack:
	scripts/gpu-pack.sh

gpu-check:
	scripts/gpu-check.sh $(ARGS)

lint:
	$(need) $(test_packages) python3-venv clang-format-16 clang-tidy-16 libdnnl-dev
	cmake --preset release --log-level=WARNING
	scripts/with-python.sh lint scripts/lint.sh

format:
	$(need) python3-venv clang-format-16
	scripts/with-python.sh lint scripts/format.sh

clean:
	rm -rf build
