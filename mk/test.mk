.PHONY: check lint test-unit test test-all bench

# `make check PACKAGES=./internal/model/plan/...` checks only those Go packages.
PACKAGES ?= ./...

# The package is built with the same flags, so Go's build cache is shared with it.
lint test-unit bench: export GOFLAGS += -trimpath
lint bench: export CGO_ENABLED := 0

# check needs no root, and installs no system package.
check: lint test-unit

# golangci-lint includes go vet. It gets its own TMPDIR, because it fails if another user owns its lock file there.
lint:
	@command -v shellcheck > /dev/null || \
		{ echo 'shellcheck is not installed. On Debian or Ubuntu, run: sudo apt-get install shellcheck' >&2; exit 1; }
	tests/bed/scripts | xargs shellcheck --external-sources
	linter=$$(tests/bed/provide golangci-lint) && TMPDIR=$$linter "$$linter/golangci-lint" run $(PACKAGES)

# The race detector needs cgo.
test-unit:
	CGO_ENABLED=1 go test -vet=off -race $(PACKAGES)

test:
	@tests/run

test-all:
	@tests/run --all

# `make bench BENCH='...'` passes arguments to tests/bench.
bench: export DPKG_DEB_COMPRESSOR_LEVEL := 1
bench: deb
	go build -tags system -o dist/bench ./tests/bench
	tests/bed/bench $(BENCH)
