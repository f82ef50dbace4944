# A short way in. CMake does the building, and scripts/setup.sh installs what is missing.
BUILD ?= build
VENV = $(BUILD)/venv/bin
SETUP = WITH_PYTHON=$(PYTHON) scripts/setup.sh $(BUILD)
PYTHON ?= ON
CONFIGURE = cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DSTOKER_PYTHON=$(PYTHON) \
  -DPython_EXECUTABLE=$(abspath $(VENV))/python $(CMAKE_FLAGS)
UNIT_TESTS ?= ON
JOBS ?= $(shell nproc)
SOURCES = $(shell find include src tools tests examples bench python -name '*.h' -o -name '*.cpp' -o -name '*.cuh')

.PHONY: all run test lint sanitize clean
.NOTPARALLEL:

all:
	@$(SETUP) build
	$(CONFIGURE) -DSTOKER_TESTS=OFF
	cmake --build $(BUILD) -j $(JOBS)

run: all
	$(BUILD)/bin/stoker --onnx=examples/digits/digits.onnx --shapes=image:1x1x8x8 --fp16 --duration=0.5 \
	  --saveEngine=$(BUILD)/digits.engine
	$(BUILD)/bin/read_digit $(BUILD)/digits.engine examples/digits/seven.txt

test:
	@$(SETUP) test
	$(CONFIGURE) -DSTOKER_TESTS=ON -DSTOKER_UNIT_TESTS=$(UNIT_TESTS)
	cmake --build $(BUILD) -j $(JOBS)
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error
	STOKER=$(abspath $(BUILD))/bin/stoker $(VENV)/pytest

# clang-tidy and mypy read the headers and the stubs that the build generates.
lint:
	@$(SETUP) lint
	$(CONFIGURE) -DSTOKER_TESTS=ON
	cmake --build $(BUILD) -j $(JOBS) --target stoker_command stoker_python
	@clang-format-14 --dry-run --Werror $(SOURCES)
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	MYPYPATH=$(BUILD)/python $(VENV)/mypy
	MYPYPATH=$(BUILD)/python $(VENV)/mypy -p stoker
	$(VENV)/python scripts/tidy.py $(BUILD) --jobs $(JOBS)

# The GoogleTest programs under AddressSanitizer and UBSan. Optimising would take longer than it saves. The leak
# checker crashes if it guesses where glibc keeps the thread-local data of a library that was opened at run time.
sanitize:
	@$(SETUP) sanitize
	cmake -S . -B $(BUILD)/sanitized -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++-16 \
	  -DCMAKE_BUILD_TYPE=None -DSTOKER_SANITIZE=address,undefined -DSTOKER_PRECOMPILE=ON -DSTOKER_TESTS=ON
	cmake --build $(BUILD)/sanitized -j $(JOBS) --target unit_tests
	ln -sfn ../../lib/cuda $(BUILD)/sanitized/lib/cuda
	ASAN_OPTIONS=intercept_tls_get_addr=0 ctest --test-dir $(BUILD)/sanitized -j $(JOBS) --output-on-failure --no-tests=error

clean:
	cmake --build $(BUILD) --target clean
