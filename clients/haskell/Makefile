BUILD := $(CURDIR)/build
PACKAGES := aeson base64-bytestring half HsOpenSSL hspec http-client-tls QuickCheck vector async network
CODE := $(shell find src test driver example -name '*.hs')

# Where the system has every package, as Debian can, an empty configuration keeps cabal off the
# network. Anywhere else, cabal runs as its user has set it up.
INSTALLED := $(shell ghc-pkg list --global --simple-output --names-only)
ifeq ($(filter-out $(INSTALLED),$(PACKAGES)),)
export CABAL_DIR := $(BUILD)/cabal
export CABAL_CONFIG := $(CABAL_DIR)/config
OFFLINE := --offline
endif

OPTIONS := -v1 $(OFFLINE) --builddir=$(BUILD)/dist
GHC := cabal exec $(OPTIONS) -v0 -- ghc -v0 -XHaskell2010
LINK := $(GHC) -threaded -package tensorwell
DRIVER := -package HsOpenSSL -idriver -iexample

.PHONY: library suite test lint format driver program example readme docs clean
# Two cabal processes cannot share a build folder.
.NOTPARALLEL:

library: $(CABAL_CONFIG)
	cabal build $(OPTIONS) lib:tensorwell

suite: $(CABAL_CONFIG)
	cabal build $(OPTIONS) test:spec

test: suite example readme
	cabal run $(OPTIONS) -v0 test:spec
	cd $(BUILD) && ./example "$$TENSORWELL_TEST_URL"

lint: suite
	ormolu --mode check $(CODE)
	hlint $(CODE)
	$(GHC) -fno-code -Wall -Werror -isrc -itest -iexample test/Main.hs
	$(GHC) -fno-code -Wall -Werror $(DRIVER) driver/Main.hs
	$(GHC) -fno-code -Wall -Werror example/Main.hs

format:
	ormolu --mode inplace $(CODE)

driver: library
	$(LINK) $(DRIVER) -outputdir $(BUILD)/objects/driver -o $(BUILD)/driver driver/Main.hs

example: library
	$(LINK) -outputdir $(BUILD)/objects/example -o $(BUILD)/example example/Main.hs

# Compiles and runs each block of the README that is a whole program, against the test server.
readme: library
	rm -rf $(BUILD)/readme && mkdir -p $(BUILD)/readme
	sed "s|http://127.0.0.1:8000|$${TENSORWELL_TEST_URL:?}|" README.md | \
		awk '/^```/ { file = /haskell/ ? "$(BUILD)/readme/line" NR ".hs" : ""; next } file { print > file }'
	set -e; for source in $$(grep -l '^main ' $(BUILD)/readme/*.hs); do \
		$(LINK) -outputdir $${source%.hs}.objects -o $${source%.hs} $$source; \
		(cd $(BUILD)/readme && $${source%.hs}); \
	done
	cd $(BUILD)/readme && test -s w.safetensors -a -s outputs.safetensors -a -s model.safetensors

program: library
	@test -n "$(SOURCE)" -a -n "$(OUTPUT)" || \
		{ echo "usage: make program SOURCE=/abs/Main.hs OUTPUT=/abs/exe" >&2; exit 2; }
	objects=$$(mktemp -d) && trap 'rm -rf "$$objects"' EXIT && \
		$(LINK) -outputdir "$$objects" -o "$(OUTPUT)" "$(SOURCE)"

docs: $(CABAL_CONFIG)
	cabal haddock -v1 $(OFFLINE) --builddir=$(BUILD)/docs --disable-optimization lib:tensorwell

clean:
	rm -rf $(BUILD)

$(BUILD)/cabal/config:
	mkdir -p $(@D) && touch $@
