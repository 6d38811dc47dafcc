// Package hostrule reads and matches the entries of allow, deny and quiet.
// It looks nothing up, and takes ASCII only: policies turns other names into punycode first.
package hostrule

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Rule is a name, a wildcard or a range of addresses, with a port.
type Rule struct {
	// Name is "example.com", "*.example.com" or "*". It is empty for a range.
	Name string
	// Range holds one address or more.
	Range netip.Prefix
	// Port is zero if the rule names none. Such a rule allows 80 and 443, and denies every port.
	Port uint16
}

// Parse reads NAME, *.NAME, *, ADDRESS or RANGE, each with an optional :PORT.
// An IPv6 address or range needs brackets before a port.
func Parse(s string) (Rule, error) {
	rule, err := parse(s)
	if err != nil {
		return Rule{}, fmt.Errorf("%.300q is not a host: %w", s, err)
	}
	return rule, nil
}

func parse(s string) (Rule, error) {
	host, port, err := splitPort(s)
	if err != nil {
		return Rule{}, err
	}
	if network, ok := parseRange(host); ok {
		return Rule{Range: network, Port: port}, nil
	}
	name := Fold(host)
	if name != "*" && !ValidName(strings.TrimPrefix(name, "*.")) {
		return Rule{}, errors.New("write a name, *.name, an address or a range")
	}
	return Rule{Name: name, Port: port}, nil
}

func splitPort(s string) (string, uint16, error) {
	at := strings.LastIndexByte(s, ':')
	if at < 0 || (strings.Count(s, ":") > 1 && !strings.HasSuffix(s[:at], "]") && !strings.Contains(s[:at], "/")) {
		return s, 0, nil
	}
	port, err := strconv.ParseUint(s[at+1:], 10, 16)
	if err != nil || port == 0 {
		return "", 0, errors.New("a port is a number from 1 to 65535")
	}
	return s[:at], uint16(port), nil
}

func parseRange(s string) (netip.Prefix, bool) {
	if strings.HasPrefix(s, "[") && strings.Contains(s, "]") {
		s = strings.Replace(s[1:], "]", "", 1)
	}
	if s == "" || (!strings.Contains(s, ":") && (s[0] < '0' || s[0] > '9')) {
		return netip.Prefix{}, false
	}
	if addr, err := netip.ParseAddr(s); err == nil && addr.Zone() == "" {
		return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()), true
	}
	network, err := netip.ParsePrefix(s)
	return network.Masked(), err == nil && !network.Addr().Is4In6()
}

// Fold drops the case of ASCII letters and a final dot. Like ValidName it goes
// by bytes, since a start may pass thousands of names through both, several times.
func Fold(name string) string {
	var folded []byte
	name = strings.TrimSuffix(name, ".")
	for i := range len(name) {
		if c := name[i]; 'A' <= c && c <= 'Z' {
			if folded == nil {
				folded = []byte(name)
			}
			folded[i] = c + 'a' - 'A'
		}
	}
	if folded == nil {
		return name
	}
	return string(folded)
}

// ValidName reports whether the folded name is a host's. Its last label cannot
// be a number, since resolvers read names such as 0x7f.1 as addresses.
func ValidName(name string) bool {
	label := 0 // where the current one begins
	for i := range len(name) {
		switch c := name[i]; {
		case c == '.' && i > label:
			label = i + 1
		case !inLabel(c) || (c == '-' && i == label) || i-label >= 63:
			return false
		}
	}
	return label < len(name) && len(name) <= 253 && !isNumber(name[label:])
}

func inLabel(c byte) bool {
	return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_'
}

func isNumber(label string) bool {
	if hex, isHex := strings.CutPrefix(label, "0x"); isHex {
		return strings.Trim(hex, "0123456789abcdef") == ""
	}
	return label[0] <= '9' && strings.Trim(label, "0123456789") == ""
}

func (r Rule) String() string {
	host := r.Name
	if host == "" {
		if host = r.Range.String(); r.Range.IsSingleIP() {
			host = r.Range.Addr().String()
		}
	}
	switch {
	case r.Port == 0:
		return host
	case r.Range.Addr().Is6():
		host = "[" + host + "]"
	}
	return host + ":" + strconv.Itoa(int(r.Port))
}

// Ports lists the ports that the rule allows.
func (r Rule) Ports() []uint16 {
	if r.Port == 0 {
		return []uint16{80, 443}
	}
	return []uint16{r.Port}
}

// AllowsPort reports whether the rule, in an allow list, takes in the port.
func (r Rule) AllowsPort(port uint16) bool { return slices.Contains(r.Ports(), port) }

// DeniesPort reports whether the rule, in a deny or quiet list, takes in the port.
func (r Rule) DeniesPort(port uint16) bool { return r.Port == 0 || r.Port == port }

// MatchesName reports whether the rule takes in the folded name, or all of a wildcard.
func (r Rule) MatchesName(name string) bool {
	if suffix, wild := strings.CutPrefix(r.Name, "*"); wild {
		return name != "" && strings.HasSuffix(name, suffix)
	}
	return name != "" && name == r.Name
}

// MatchesAddr reports whether the address is in the rule's range. No name matches an address.
func (r Rule) MatchesAddr(addr netip.Addr) bool {
	return r.Range.Contains(addr.Unmap().WithZone(""))
}

// Allows reports whether r, in an allow list, takes in every host and port that other does.
func (r Rule) Allows(other Rule) bool { return r.covers(other, r.AllowsPort) }

// Denies is Allows for a deny list.
func (r Rule) Denies(other Rule) bool { return r.covers(other, r.DeniesPort) }

func (r Rule) covers(other Rule, takesPort func(uint16) bool) bool {
	return r.CoversHosts(other) && !slices.ContainsFunc(other.Ports(), func(port uint16) bool { return !takesPort(port) })
}

// CoversHosts reports whether r takes in every host that other does, whatever the ports.
func (r Rule) CoversHosts(other Rule) bool {
	if other.Name != "" {
		return r.MatchesName(other.Name)
	}
	return r.Range.Contains(other.Range.Addr()) && r.Range.Bits() <= other.Range.Bits()
}
