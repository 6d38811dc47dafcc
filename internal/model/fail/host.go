package fail

// Unenforced is the failure for a protection that this host cannot provide.
func Unenforced(format string, args ...any) *Error {
	return New(Failed, "this host cannot enforce the policy: "+format, args...).
		WithHint("run `sbxctl doctor`").WithCode(NotEnforced)
}

// AddressFilterMissing is the failure of either backend for a policy that needs IPAddressDeny.
func AddressFilterMissing() *Error {
	return Unenforced(`address filtering (IPAddressDeny), which deny needs in mode "host", is not available`).
		WithCode(NoAddressFilter)
}
