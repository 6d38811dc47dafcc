package unitgen

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Unit is a transient unit.
type Unit struct {
	Name       string
	Properties []Property
}

// Property is one setting, as the bus takes it and as a unit file would say it.
type Property struct {
	Name  string
	Value any
	Text  string
}

func (u *Unit) add(properties ...Property) { u.Properties = append(u.Properties, properties...) }

func (u *Unit) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "# %s\n", u.Name)
	for _, property := range u.Properties {
		fmt.Fprintln(&out, property.Text)
	}
	return out.String()
}

func word(name, value string) Property { return Property{name, value, name + "=" + value} }

func words(name string, values ...string) Property {
	return Property{name, values, name + "=" + strings.Join(values, " ")}
}

func boolean(name string, on bool) Property {
	if on {
		return Property{name, true, name + "=yes"}
	}
	return Property{name, false, name + "=no"}
}

func count(name string, value uint64) Property {
	return Property{name, value, name + "=" + strconv.FormatUint(value, 10)}
}

// span is a time span. It takes the name without its suffix, which is Sec in a file and USec on the bus.
func span(name string, value time.Duration) Property {
	return Property{name + "USec", uint64(value.Microseconds()), fmt.Sprintf("%sSec=%g", name, value.Seconds())}
}

type command struct {
	Path          string
	Args          []string
	IgnoreFailure bool
}

func execStart(args ...string) Property {
	return Property{"ExecStart", []command{{Path: args[0], Args: args}}, "ExecStart=" + strings.Join(args, " ")}
}

var capabilityNames = map[uint]string{
	unix.CAP_SETUID: "SETUID", unix.CAP_SETGID: "SETGID", unix.CAP_SETPCAP: "SETPCAP", unix.CAP_SETFCAP: "SETFCAP",
	unix.CAP_SYS_ADMIN: "SYS_ADMIN", unix.CAP_NET_ADMIN: "NET_ADMIN", unix.CAP_NET_BIND_SERVICE: "NET_BIND_SERVICE",
}

func capabilities(list ...uint) Property {
	var set uint64
	var names []string
	for _, capability := range list {
		set |= 1 << capability
		names = append(names, "CAP_"+capabilityNames[capability])
	}
	return Property{"CapabilityBoundingSet", set, "CapabilityBoundingSet=" + strings.Join(names, " ")}
}

type addressRange struct {
	Family  int32
	Address []byte
	Bits    uint32
}

func addresses(name string, ranges []netip.Prefix) Property {
	var values []addressRange
	var texts []string
	for _, r := range ranges {
		family := int32(unix.AF_INET6)
		if r.Addr().Is4() {
			family = unix.AF_INET
		}
		values = append(values, addressRange{family, r.Addr().AsSlice(), uint32(r.Bits())})
		texts = append(texts, r.String())
	}
	return Property{name, values, name + "=" + strings.Join(texts, " ")}
}

func prefixes(texts ...string) []netip.Prefix {
	ranges := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		ranges[i] = netip.MustParsePrefix(text)
	}
	return ranges
}

// Credential is an encrypted file, and the name that it was encrypted under.
type Credential struct {
	Name, Path string
}

func credentials(list []Credential) Property {
	var lines []string
	for _, credential := range list {
		lines = append(lines, "LoadCredentialEncrypted="+credential.Name+":"+credential.Path)
	}
	return Property{"LoadCredentialEncrypted", list, strings.Join(lines, "\n")}
}

type bind struct {
	Source, Target string
	MayBeMissing   bool
	Flags          uint64
}

// asOnHost binds a path, with the mounts below it, to itself.
func asOnHost(path string) Property {
	return Property{"BindPaths", []bind{{Source: path, Target: path, Flags: unix.MS_REC}}, "BindPaths=" + path}
}

type nameList struct {
	Allow bool
	Names []string
}

func onlyNames(name string, names ...string) Property {
	return Property{name, nameList{true, names}, name + "=" + strings.Join(names, " ")}
}
