.PHONY: lint test-unit test bench

# `make lint PACKAGES=./internal/model/plan/...` checks only those.
PACKAGES ?= ./...

lint:
	"$$(tests/bed/provide golangci-lint)/golangci-lint" run $(PACKAGES)
	tests/bed/need shellcheck
	tests/bed/scripts | xargs shellcheck --external-sources

test-unit:
	go test -race $(PACKAGES)

test:
	@tests/run

# `make bench BENCH='...'` passes arguments to tests/bench.
bench: deb
	CGO_ENABLED=0 go build -trimpath -tags system -o dist/bench ./tests/bench
	CGO_ENABLED=0 go build -trimpath -tags system -o dist/bench-gateway ./tests/bench/gateway
	tests/bed/bench $(BENCH)
