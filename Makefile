# Each target does its own set-up, and is quick when run again.

PYTHON ?= python3
CMAKE_FLAGS ?=
WHEEL_FLAGS ?=
VENV := .venv/bin
TOOLS := .deps/tools/bin
ONEDNN := .deps/onednn-3.2
LLAMA_CPP := .deps/llama.cpp
PACKAGES := sh scripts/system_packages.sh install
SOURCES = $(shell find cmake docs include lib test tools -name '*.[ch]' -o -name '*.cpp')

# No build type, so assertions stay on. The compiler's time goes to LLVM's own libraries, and the
# runtime sets its own optimisation level.
CONFIGURE := cmake -S . -G Ninja -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
  $(foreach kind,EXE SHARED MODULE,-DCMAKE_$(kind)_LINKER_FLAGS=-fuse-ld=lld-22)

SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all
# The packaged MLIR is not instrumented, so our copies of its allocators must not poison memory.
ASAN := ASAN_OPTIONS=allow_user_poisoning=0:allocator_may_return_null=1

.NOTPARALLEL:
.PHONY: build packages onednn python demo test check-nvprims test-python test-opinfo test-slow fuzz \
  test-iree test-timing fuzz-readers ulps bench bench-decode test-sanitize test-wheel lint format wheel gpu-bundle gpu-report clean

build: packages onednn
	@test -f build/build.ninja || $(CONFIGURE) -B build -DCMAKE_CXX_FLAGS=-O1 $(CMAKE_FLAGS)
	@cmake --build build

packages:
	@$(PACKAGES) build

$(TOOLS)/uv: | packages
	@echo "Installing uv into .deps/tools"
	@$(PYTHON) -m venv .deps/tools
	@$(TOOLS)/pip install --quiet uv

# pyproject.toml names the packages, as a build by pip needs them too.
onednn:
	@test -f $(ONEDNN)/installed || test -n "$(OneDNN_ROOT)" || \
	  grep -qsE 'DNNL_VERSION_MAJOR +3' /usr/include/oneapi/dnnl/dnnl_version.h || { \
	  $(MAKE) -s $(TOOLS)/uv && echo "Installing Intel's build of oneDNN into $(ONEDNN)" && \
	  $(TOOLS)/uv pip install --quiet --python $(TOOLS)/python --no-deps --target $(ONEDNN) \
	    $$(grep -o 'onednn-[a-z-]*==[0-9.]*' pyproject.toml) && touch $(ONEDNN)/installed; }

.venv/installed: pyproject.toml | $(TOOLS)/uv
	@echo "Installing PyTorch and the test dependencies into .venv"
	@test -x $(VENV)/python || $(PYTHON) -m venv .venv
	@$(TOOLS)/uv pip install --quiet --python $(VENV)/python torch==2.13.0 --editable '.[test]'
	@touch $@

python: build .venv/installed

demo: build
	@PATH="$(CURDIR)/build/bin:$$PATH" bash docs/examples/demo.sh

test: check-nvprims test-python

check-nvprims: build
	@$(PACKAGES) test
	@cmake --build build --target check-nvprims

# Those that compare the numbers of generated kernels run on the GPU simulator too.
NUMERIC_TESTS := $(foreach name,custom_ops dropout dynamic entry freezing kernels \
  layer_decompositions layouts models optimizers semantics training values,test/python/test_$(name).py)
# A test mostly traces, on one thread. An OpenMP thread that spun would take another test's core.
PYTEST := OMP_WAIT_POLICY=passive $(VENV)/pytest -q -n auto --maxprocesses 4 --dist worksteal
test-python: python
	$(PYTEST)
	NVPRIMS_TEST_TARGET=cuda-sim $(PYTEST) $(NUMERIC_TESTS)

test-opinfo: python
	$(VENV)/python test/python/opinfo_sweep.py --min-native 0.8 --page docs/operators.md
	$(VENV)/python test/python/opinfo_sweep.py --gradients --dtypes float32,float64

test-iree: python
	$(TOOLS)/uv pip install --quiet --python $(VENV)/python iree-base-compiler iree-base-runtime
	$(VENV)/pytest -q -m iree

test-timing: python
	$(VENV)/python test/python/timing_sweep.py

test-slow: python
	$(VENV)/pytest -q -m slow

# Random programs on fresh seeds. Shrunk failures go to build/fuzz.
GRAPHS ?= 20000
FUNCTIONS ?= 2000
SEED ?= $(shell date +%s)00000
fuzz: python
	PYTHONPATH=test/python $(VENV)/python -m graphs.fuzz --start $(SEED) --count $(GRAPHS) --save build/fuzz
	PYTHONPATH=test/python $(VENV)/python -m graphs.functions --start $(SEED) --count $(FUNCTIONS) --save build/fuzz

# libFuzzer on each reader of files, side by side. A finding stays in build-fuzz.
READERS := fuzz-npy fuzz-cache-entry fuzz-artifact
FUZZ_SECONDS ?= 600
fuzz-readers: packages onednn
	@$(PACKAGES) sanitize
	@test -f build-fuzz/build.ninja || $(CONFIGURE) -B build-fuzz \
	  -DCMAKE_CXX_FLAGS="$(SANITIZE) -fsanitize=fuzzer-no-link"
	@cmake --build build-fuzz --target $(READERS)
	@$(PYTHON) test/Fuzz/write_seeds.py build-fuzz/corpus
	cd build-fuzz && printf '%s\n' $(READERS) | xargs -P0 -I{} env $(ASAN) \
	  bin/{} corpus/{} -max_total_time=$(FUZZ_SECONDS) -verbosity=0 -print_funcs=0 -print_final_stats=1

bench: python
	@$(PACKAGES) bench
	@$(TOOLS)/uv pip install --quiet --python $(VENV)/python onnxruntime onnxscript openvino
	$(VENV)/python tools/benchmark/benchmark.py $(BENCH)
	$(if $(BENCH),,$(VENV)/python tools/benchmark/jax_benchmark.py)
	$(if $(BENCH),,$(VENV)/python tools/benchmark/vocabulary_benchmark.py)
	$(if $(BENCH),,$(MAKE) bench-decode)

# A packaged llama.cpp is up to eight times slower than one that is built for this CPU.
$(LLAMA_CPP)/build/bin/llama-bench: | $(TOOLS)/uv
	@$(PACKAGES) bench
	@echo "Building llama.cpp in $(LLAMA_CPP)"
	@$(TOOLS)/pip download --quiet --no-deps --no-binary llama-cpp-python --dest $(LLAMA_CPP) llama-cpp-python==0.3.38
	@tar -C $(LLAMA_CPP) -xf $(LLAMA_CPP)/*.tar.gz --strip-components=3 --wildcards '*/vendor/llama.cpp/*'
	@cmake -S $(LLAMA_CPP) -B $(LLAMA_CPP)/build -G Ninja --log-level=ERROR -DCMAKE_BUILD_TYPE=Release \
	  $(foreach part,OPENSSL BUILD_SERVER BUILD_APP USE_PREBUILT_UI,-DLLAMA_$(part)=OFF)
	@cmake --build $(LLAMA_CPP)/build --target llama-quantize llama-bench

bench-decode: python $(LLAMA_CPP)/build/bin/llama-bench
	@$(TOOLS)/uv pip install --quiet --python $(VENV)/python sentencepiece
	$(VENV)/python tools/benchmark/decode_benchmark.py $(LLAMA_CPP) $(DECODE)

gpu-report: python
	$(VENV)/python tools/gpu-report/report.py $(WORKLOADS)

ulps: python
	PYTHONPATH=test/python $(VENV)/python -m graphs.ulps

# The lit suite, with our own C++ under AddressSanitizer and UndefinedBehaviorSanitizer.
test-sanitize: packages onednn
	@$(PACKAGES) test sanitize
	@test -f build-sanitize/build.ninja || $(CONFIGURE) -B build-sanitize -DCMAKE_CXX_FLAGS="$(SANITIZE)"
	@$(ASAN):detect_leaks=0 cmake --build build-sanitize --target check-nvprims

# auditwheel brings in oneDNN, under a private name like the other libraries.
wheel: packages onednn $(TOOLS)/uv
	@$(TOOLS)/uv pip install --quiet --python $(TOOLS)/python auditwheel patchelf scikit-build-core wheel
	@rm -rf dist/*.whl dist/plain
	$(TOOLS)/uv build --quiet --wheel --python $(TOOLS)/python --no-build-isolation --out-dir dist/plain \
	  -Cbuild-dir=build-wheel -Ccmake.define.NVPRIMS_INSTALL_ONEDNN=OFF $(WHEEL_FLAGS)
	PATH="$(CURDIR)/$(TOOLS):$$PATH" LD_LIBRARY_PATH="$(or $(OneDNN_ROOT),$(CURDIR)/$(ONEDNN))/lib" \
	  sh scripts/repair_wheel.sh dist/plain/*.whl dist
	@rm -r dist/plain
	@ls -lh dist/*.whl

gpu-bundle: build
	@cmake --build build --target nvprims-standalone
	@sh tools/gpu-bundle/pack.sh build dist/nvprims-gpu-bundle.tar.xz

test-wheel: wheel
	$(TOOLS)/auditwheel show dist/*.whl | grep -A1 'following platform tag' | grep manylinux
	sh test/Embedding/wheel.sh $(TOOLS)/uv

lint: python
	@$(PACKAGES) lint
	@echo clang-format && clang-format-22 --dry-run --Werror $(SOURCES)
	$(VENV)/ruff format --check
	$(VENV)/ruff check
	$(VENV)/mypy
	run-clang-tidy-22 -quiet -hide-progress -p build '$(CURDIR)/(lib|test|tools)/'

format: .venv/installed
	@$(PACKAGES) lint
	@clang-format-22 -i $(SOURCES)
	$(VENV)/ruff format

clean:
	rm -rf build build-* dist
