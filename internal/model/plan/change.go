package plan

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
)

// Change is the difference between a running sandbox's plan and the one that replaces it.
type Change struct {
	Old, New *Plan
	// Added lists the new mounts in the order in which to make them. A cover that Old has too is listed again if it
	// lies below another of them.
	Added []Mount
	// Removed lists the masks of the files outside the project that are now revealed.
	Removed []Mount
}

// Kept returns what a backend keeps of a running sandbox's plan. It leaves out whatever may hold a secret: the
// command's arguments and variables, the values that were read for the start, generated files and the authority's key.
func (p *Plan) Kept() *Plan {
	kept := *p
	kept.Command = Command{Args: p.Command.Args[:min(1, len(p.Command.Args))], Dir: p.Command.Dir}
	kept.Bounds = Bounds{}
	kept.Caller = nil
	if p.Authority != nil {
		kept.Authority = &Authority{Certificate: p.Authority.Certificate, Hosts: p.Authority.Hosts}
	}
	kept.Secrets = slices.Clone(p.Secrets)
	for i := range kept.Secrets {
		kept.Secrets[i].Given = nil
	}
	kept.Mounts = slices.Clone(p.Mounts)
	for i, m := range kept.Mounts {
		if m.Kind != Link && m.Kind != Redirect {
			kept.Mounts[i].Data = nil
		}
	}
	return &kept
}

// Same reports whether two mounts put the same thing at the same place, whoever asked for them.
func (m Mount) Same(other Mount) bool {
	return m.Kind == other.Kind && m.Target == other.Target && m.Source == other.Source && m.Layer == other.Layer
}

// Compare returns the change from a kept plan to an untrusted one. It fails unless they differ only in what can change
// while a sandbox runs.
func Compare(old, next *Plan) (Change, error) {
	c := Change{Old: old, New: next}
	if field := firstDifference(old.fixed(), next.fixed()); field != "" {
		return c, fmt.Errorf("its %s cannot change while it runs", field)
	}
	c.Added = next.Mounts
	for _, m := range old.Mounts {
		switch {
		case len(c.Added) > 0 && reflect.DeepEqual(m, c.Added[0]):
			c.Added = c.Added[1:]
		case m.Kind == Mask && m.Keep:
			c.Removed = append(c.Removed, m)
		default:
			return c, fmt.Errorf("%.200q cannot be taken from it while it runs", m.Target)
		}
	}
	for _, m := range c.Added {
		if m.Kind == Overlay || (old.Review && m.Kind == Write) {
			return c, errors.New("it cannot get another layer, or write past its layer, while it runs")
		}
	}
	return c, nil
}

// fixed returns the plan without the fields that a change may set. So a new field is fixed until it is listed here.
func (p *Plan) fixed() Plan {
	f := *p
	f.Mounts, f.Trial = nil, nil
	f.Digest, f.Request, f.Revision = "", nil, 0
	f.Secrets, f.Network.Awaited = nil, nil
	for _, secret := range p.Secrets {
		if secret.As != AsInject {
			f.Secrets = append(f.Secrets, secret)
		}
	}
	f.Guard.Reveal = nil
	f.Guard.Outside.Hide, f.Guard.Outside.Reveal, f.Guard.Outside.Protect = nil, nil, nil
	f.Network.Allow, f.Network.Deny, f.Network.Quiet, f.Network.HTTP = nil, nil, nil, nil
	f.Network.Git = nil
	f.Network.Publish, f.Network.PublishAs, f.Network.HostPorts, f.Network.HostSockets = nil, nil, nil, nil
	return f
}

func firstDifference(a, b Plan) string {
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	for i := range x.NumField() {
		if !reflect.DeepEqual(x.Field(i).Interface(), y.Field(i).Interface()) {
			return x.Type().Field(i).Name
		}
	}
	return ""
}

// TouchesFiles reports whether the change concerns what the sandbox sees of the file system.
func (c Change) TouchesFiles() bool {
	old, next := c.Old.Guard, c.New.Guard
	return len(c.Added)+len(c.Removed) > 0 || !slices.Equal(old.Reveal, next.Reveal) ||
		!reflect.DeepEqual(old.Outside, next.Outside)
}

// TouchesNetwork reports whether the change concerns the gateway's rules.
func (c Change) TouchesNetwork() bool {
	return !reflect.DeepEqual(c.Old.Network, c.New.Network) || c.TouchesSecrets()
}

// Describe lists what the sandbox gains and loses, as in "+read /home/dev/notes" and "-allow example.com".
func (c Change) Describe() []string {
	old, next := c.Old.items(), c.New.items()
	same := func(item string) string { return item }
	var lines []string
	for _, item := range missingFrom(old, next, same) {
		lines = append(lines, "+"+item)
	}
	for _, item := range missingFrom(next, old, same) {
		lines = append(lines, "-"+item)
	}
	return lines
}

// items names each thing that a change can add or remove.
func (p *Plan) items() (items []string) {
	for _, m := range p.Mounts {
		switch {
		case m.Source != "":
			items = append(items, string(m.Kind)+" "+m.Source)
		case m.Kind == Mask:
			items = append(items, "hide "+m.Target)
		}
	}
	host := func(r Rule) string { return r.Host }
	request := func(r HTTPRule) string { return fmt.Sprint(r.Host, " ", r.Methods, " ", r.Paths) }
	secret := func(s Secret) string {
		if s.Exclusive {
			s.Name += ", exclusive,"
		}
		return s.Name + " for " + strings.Join(s.Hosts, ", ")
	}
	n := p.Network
	return slices.Concat(items,
		named("reveal", slices.Concat(p.Guard.Reveal, p.Guard.Outside.Reveal), plain),
		named("allow", n.Allow, host), named("deny", n.Deny, host), named("quiet", n.Quiet, host),
		named("http", n.HTTP, request), named("git", n.Git, GitRule.String),
		named("publish", n.Publications(), func(p Publication) string { return p.Ports.String() }),
		named("secret", p.Injected(), secret),
		named("host-port", n.HostPorts, plain),
		named("host-socket", n.HostSockets, func(s HostSocket) string { return s.Source }),
	)
}

func plain[T any](value T) string { return fmt.Sprint(value) }

func named[T any](name string, list []T, format func(T) string) []string {
	items := make([]string, len(list))
	for i, value := range list {
		items[i] = name + " " + format(value)
	}
	return items
}

func socketKey(s HostSocket) string { return s.Source + "\x00" + s.Target }

// missingFrom returns the items whose keys are not in the list, each once.
func missingFrom[T any](list, items []T, key func(T) string) (missing []T) {
	listed := map[string]bool{}
	for _, item := range list {
		listed[key(item)] = true
	}
	for _, item := range items {
		if !listed[key(item)] {
			listed[key(item)] = true
			missing = append(missing, item)
		}
	}
	return missing
}

// NewSockets returns the host sockets that the sandbox gains.
func (c Change) NewSockets() []HostSocket {
	return missingFrom(c.Old.Network.HostSockets, c.New.Network.HostSockets, socketKey)
}

// NewRanges returns the addresses that the sandbox may connect to only after the change.
func (c Change) NewRanges() []netip.Prefix {
	return missingFrom(c.Old.Network.AllowedRanges(), c.New.Network.AllowedRanges(), netip.Prefix.String)
}
