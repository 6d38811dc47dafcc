.PHONY: test-vm

# Tests on Debian's own kernels, and those that cannot run in a container. They need root (docs/testing.md).
# `make test-vm SUITES=bookworm AREAS=review RUN=Hidden` runs only those.
test-vm: export DPKG_DEB_COMPRESSOR_LEVEL := 1
test-vm: deb
	tests/bed/need mmdebstrap debian-archive-keyring e2fsprogs qemu-system-x86 openssh-client
	@tests/vm/run
