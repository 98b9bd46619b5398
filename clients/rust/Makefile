CARGO ?= cargo
EVERYTHING := --workspace --all-features
COMPILE := rustc --edition 2024 -Dwarnings --extern tensorwell=target/release/libtensorwell.rlib \
	-L dependency=target/release/deps
# `cargo clippy` would compile candle's dependencies a second time, in check mode. Running clippy
# as the compiler of a real build lets `test` reuse them.
CLIPPY := RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings $(CARGO) build

.PHONY: test readme lint driver program

# The tests need a server's URL in TENSORWELL_TEST_URL.
test: readme
	$(CARGO) test $(EVERYTHING)
	$(CARGO) test --no-default-features --lib

# Compiles and runs the README's programs, and the example that it names, against the test server.
# The first program and the example each print the four parts of a 768 by 3072 tensor.
readme: driver
	rm -rf build/readme && mkdir -p build/readme
	sed "s|http://127.0.0.1:8000|$${TENSORWELL_TEST_URL:?set this to the URL of a server}|" README.md | \
		awk '/^```/ { file = /rust/ ? "build/readme/line" NR ".rs" : ""; next } file { print > file }'
	set -e; for source in build/readme/*.rs examples/weights.rs; do \
		$(COMPILE) -o build/readme/main $$source; \
		(cd build/readme && ./main "$$TENSORWELL_TEST_URL" >> output); \
	done
	test "$$(grep -cF '[768, 768]' build/readme/output)" = 8
	test -s build/readme/outputs.safetensors

lint:
	$(CARGO) fmt --all --check
	$(CLIPPY) $(EVERYTHING) --all-targets
	$(CLIPPY) --no-default-features --lib --examples

driver:
	$(CARGO) build --quiet --release --workspace --target-dir target
	mkdir -p build
	install target/release/driver build/driver

# Compiles one outside file against the library: make program SOURCE=main.rs OUTPUT=main
program: driver
	$(COMPILE) -o "$(OUTPUT)" "$(SOURCE)"
