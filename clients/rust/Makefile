CARGO ?= cargo
EVERYTHING := --workspace --all-features

.PHONY: test lint driver program

# The tests need a server's URL in TENSORWELL_TEST_URL.
test:
	$(CARGO) test $(EVERYTHING)

# `cargo clippy` would compile candle's dependencies a second time, in check mode. Running clippy
# as the compiler of a real build lets `test` reuse them.
lint:
	$(CARGO) fmt --all --check
	RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings \
		$(CARGO) build $(EVERYTHING) --all-targets

driver:
	$(CARGO) build --quiet --release --workspace --target-dir target
	mkdir -p build
	install target/release/driver build/driver

# Compiles one outside file against the library: make program SOURCE=main.rs OUTPUT=main
program: driver
	rustc --edition 2024 -Dwarnings --extern tensorwell=target/release/libtensorwell.rlib \
		-L dependency=target/release/deps -o "$(OUTPUT)" "$(SOURCE)"
