package verdict

import "net/netip"

// class is a kind of address, worded for use in a denial.
type class string

const (
	public    class = "a public address"
	private   class = "a private address"
	loopback  class = "a loopback address"
	linkLocal class = "a link-local address"
	multicast class = "a multicast address"
	reserved  class = "a reserved address"
	hostLocal class = "one of the host's own addresses"
)

var (
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")
	globalIPv6 = netip.MustParsePrefix("2000::/3")

	// special lists the non-public ranges that netip has no test for. The documentation ranges count as public.
	special = []struct {
		prefix netip.Prefix
		class  class
	}{
		{netip.MustParsePrefix("0.0.0.0/8"), reserved},
		{netip.MustParsePrefix("100.100.100.200/32"), linkLocal}, // Alibaba Cloud's metadata
		{netip.MustParsePrefix("100.64.0.0/10"), private},        // carrier-grade NAT, and many VPNs
		{netip.MustParsePrefix("168.63.129.16/32"), linkLocal},   // Azure's platform services
		{netip.MustParsePrefix("192.0.0.0/24"), reserved},
		{netip.MustParsePrefix("198.18.0.0/15"), private},
		{netip.MustParsePrefix("240.0.0.0/4"), reserved},
		{netip.MustParsePrefix("2001::/32"), reserved},      // Teredo
		{netip.MustParsePrefix("fd00:ec2::/64"), linkLocal}, // EC2's metadata
	}
)

func classify(addr netip.Addr) class {
	addr = UnwrapIPv4(addr)
	for _, s := range special {
		if s.prefix.Contains(addr) {
			return s.class
		}
	}
	switch {
	case addr.IsLoopback():
		return loopback
	case addr.IsMulticast():
		return multicast
	case addr.IsLinkLocalUnicast():
		return linkLocal
	case addr.IsPrivate():
		return private
	case addr.Is4() || globalIPv6.Contains(addr):
		return public
	}
	return reserved
}

// UnwrapIPv4 returns the IPv4 address inside a NAT64, 6to4 or IPv4-mapped address. It returns any other unchanged.
func UnwrapIPv4(addr netip.Addr) netip.Addr {
	bytes := addr.As16()
	switch {
	case nat64.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	return addr.Unmap()
}
