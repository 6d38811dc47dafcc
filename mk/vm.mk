.PHONY: test-vm

# Tests that cannot run in a container: AppArmor, resource limits and a reboot. They need root (docs/apparmor.md).
test-vm: deb
	tests/bed/need mmdebstrap debian-archive-keyring e2fsprogs qemu-system-x86 openssh-client
	unshare --mount tests/vm/machine build
	go test -tags vm -count=1 -timeout=60m -v ./tests/vm
