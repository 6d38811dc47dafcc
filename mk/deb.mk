.PHONY: deb dsc source-tree

# `make deb ARCH=arm64` builds for another architecture.
ARCH ?= $(shell dpkg --print-architecture)
tree := dist/build/sbx-$(VERSION)

source-tree:
	tests/bed/need debhelper build-essential
	packaging/source-tree $(tree)

# This uses the Go on PATH, since Debian's may be too old. No cross compiler is needed.
deb: source-tree
	cd $(tree) && env -u MAKEFLAGS GOCACHE="$$(go env GOCACHE)" DEB_BUILD_OPTIONS='nocheck terse' \
		dpkg-buildpackage --build=binary --no-sign --no-check-builddeps \
		--build-profiles=pkg.sbx.go-on-path --host-arch $(ARCH)
	rm -f dist/sbx_*_$(ARCH).deb
	mv dist/build/sbx_$(VERSION)_$(ARCH).deb dist/

# The source package, which builds offline.
dsc: source-tree
	cd dist && dpkg-source --build $(tree:dist/%=%)
