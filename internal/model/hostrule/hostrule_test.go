package hostrule_test

import (
	"net/netip"
	"strings"
	"testing"

	"sbx/internal/model/hostrule"
)

var canonical = map[string]string{
	"PyPI.org.":          "pypi.org",
	"*.Example.com:8443": "*.example.com:8443",
	"*":                  "*",
	"*:22":               "*:22",
	"3m.com":             "3m.com",
	"10.1.2.3:5432":      "10.1.2.3:5432",
	"10.1.2.3/8:443":     "10.0.0.0/8:443",
	"::ffff:10.0.0.1":    "10.0.0.1",
	"2001:db8::1":        "2001:db8::1",
	"[2001:db8::1]:22":   "[2001:db8::1]:22",
	"2001:db8::/32:443":  "[2001:db8::/32]:443",
}

func TestParseNormalizes(t *testing.T) {
	for written, want := range canonical {
		if rule, err := hostrule.Parse(written); err != nil || rule.String() != want {
			t.Errorf("%q gives %q, %v; want %q", written, rule, err, want)
		}
	}
}

func TestParseRejectsInvalidRules(t *testing.T) {
	for _, written := range []string{
		"", ".", "a..b", "a b", "*.*", "a.*", "*a.com", "a:0", "a:65536", "a:", "https://a.com", "é.com", "-a.com",
		"127.1", "0x7f.1", "2130706433", "a.0x7f", "fe80::1%eth0", "10.0.0.0/33", "a\nb", "\u212a.com",
	} {
		if rule, err := hostrule.Parse(written); err == nil {
			t.Errorf("%q was parsed as %q", written, rule)
		}
	}
}

func TestNamesAreValidUpToTheLimitsOfDNS(t *testing.T) {
	label := strings.Repeat("a", 63)
	for name, want := range map[string]bool{
		label + "." + label: true, label + "a.com": false, "com." + label + "a": false,
		strings.Repeat(label+".", 3) + label[2:]: true, strings.Repeat(label+".", 3) + label[1:]: false,
		"a-.b_": true, "a.-b": false, ".a": false, "a.": false,
		"1.a": true, "a.1": false, "a.1b": true, "a.0x": false, "a.0xg": true,
	} {
		if hostrule.ValidName(name) != want {
			t.Errorf("ValidName(%q) = %v", name, !want)
		}
	}
}

func TestMatching(t *testing.T) {
	rule := func(s string) hostrule.Rule {
		parsed, err := hostrule.Parse(s)
		if err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	addr := netip.MustParseAddr
	covers := func(a, b string) bool { return rule(a).CoversHosts(rule(b)) }
	for claim, holds := range map[string]bool{
		"a wildcard matches at any depth":    rule("*.a.com").MatchesName("x.y.a.com"),
		"a wildcard excludes its parent":     !rule("*.a.com").MatchesName("a.com"),
		"a wildcard ends at a dot":           !rule("*.a.com").MatchesName("evila.com"),
		"* matches no address":               !rule("*").MatchesAddr(addr("203.0.113.1")),
		"a mapped address matches as IPv4":   rule("10.0.0.0/8").MatchesAddr(addr("::ffff:10.0.0.1")),
		"the default is to allow web ports":  rule("a.com").AllowsPort(443) && !rule("a.com").AllowsPort(22),
		"the default is to deny every port":  rule("a.com").DeniesPort(22) && !rule("a.com:80").DeniesPort(22),
		"a wildcard covers a narrower one":   covers("*.com", "*.a.com") && !covers("*.a.com", "*"),
		"a range covers a narrower one":      covers("10.0.0.0/8", "10.1.0.0/16"),
		"a range does not cover a wider one": !covers("10.0.0.0/16", "10.0.0.0/8"),
		"names and ranges are disjoint":      !covers("*", "10.0.0.1") && !covers("0.0.0.0/0", "a.com"),
	} {
		if !holds {
			t.Errorf("it is not true that %s", claim)
		}
	}
}

func FuzzParse(f *testing.F) {
	for written := range canonical {
		f.Add(written)
	}
	f.Fuzz(func(t *testing.T, written string) {
		rule, err := hostrule.Parse(written)
		if err != nil {
			return
		}
		if again, err := hostrule.Parse(rule.String()); err != nil || again != rule {
			t.Errorf("%q is formatted as %q, which is parsed as %q, %v", written, rule, again, err)
		}
	})
}
