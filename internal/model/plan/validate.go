package plan

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/hostrule"
)

// Limits on a plan.
const (
	MaxMounts  = 4096
	MaxRules   = 20000
	MaxRelays  = 64 // of each of publish, host_ports and host_sockets
	MaxSecrets = 128
	idLength   = 12
	maxName    = 128
	maxPath    = 4095
)

// MaxCoverData is the size of the largest text that is shown in place of a hidden file.
const MaxCoverData = 64 << 10

// ErrTooManyCovers is the error for a hidden or protected path beyond MaxMounts.
var ErrTooManyCovers = fmt.Errorf("the sandbox would have more than the limit of %d mounts", MaxMounts)

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

func madeOf(s, set string) bool {
	return s != "" && len(s) <= maxName && strings.Trim(s, set) == ""
}

// ValidID reports whether s is the full id of a sandbox.
func ValidID(s string) bool { return len(s) == idLength && madeOf(s, digits+"abcdef") }

// ValidKey reports whether s can be a project's key, or is DefaultKey.
func ValidKey(s string) bool { return madeOf(s, letters+digits+"._-@") && s[0] != '.' }

// ValidName reports whether s can name a secret or a variable.
func ValidName(s string) bool {
	return madeOf(s, letters+digits+"_") && !strings.Contains(digits, s[:1])
}

func validPath(s string) bool {
	return path.IsAbs(s) && path.Clean(s) == s && len(s) <= maxPath && !strings.Contains(s, "\x00")
}

// Validate checks the size and the form of a plan, which any user can hand to the daemon.
func (p *Plan) Validate() error {
	if err := p.checkSize(); err != nil {
		return fail.New(fail.InvalidPolicy, "%v", err).
			WithHint("shorten it in the policy or the command; a long text can go into a file in the project")
	}
	switch {
	case !ValidID(p.ID):
		return fmt.Errorf("%.40q is not a sandbox's id", p.ID)
	case !ValidKey(p.Project.Key) || p.Project.Key == DefaultKey || p.Project.Key == ManagedKey:
		return fmt.Errorf("%.40q is not a project's key", p.Project.Key)
	case p.Project.Name == "" || len(p.Project.Name) > 255 || len(p.Digest) > maxName:
		return errors.New("the project's name or digest has a wrong length")
	case len(p.Command.Args) == 0:
		return errors.New("there is no command")
	case p.Containers && !p.Nested:
		return errors.New("containers need user namespaces")
	case !(p.Limits.CPUs >= 0 && p.Limits.CPUs <= 1<<16) || p.Limits.Runtime < 0:
		return errors.New("a limit is out of range")
	}
	return errors.Join(
		checkPaths(append([]string{p.Home, p.Project.Dir, p.Command.Dir}, p.Guard.Writable...)...),
		checkPaths(cmp.Or(p.Project.Main, "/")),
		checkPaths(p.Guard.Found.Roots...),
		checkEach("mounts", p.Mounts, MaxMounts, Mount.validate),
		checkEach("secrets", p.Secrets, MaxSecrets, Secret.validate),
		p.Network.validate(),
	)
}

func checkEach[T any](what string, list []T, most int, check func(T) error) error {
	if len(list) > most {
		return fmt.Errorf("%d %s are more than the limit of %d", len(list), what, most)
	}
	for _, item := range list {
		if err := check(item); err != nil {
			return err
		}
	}
	return nil
}

func checkPaths(paths ...string) error {
	return checkEach("paths", paths, MaxMounts, func(p string) error {
		if !validPath(p) {
			return fmt.Errorf("%.200q is not a clean, absolute path", p)
		}
		return nil
	})
}

func (m Mount) validate() error {
	if m.Target == "/" {
		return errors.New("nothing can be mounted on /")
	}
	switch m.Kind {
	case Overlay:
		return checkPaths(m.Target, m.Source, m.Layer)
	case Read, Write, Device:
		return checkPaths(m.Target, m.Source)
	case Copy, File, Link, Temp, Mask, Pin, Redirect:
		if m.Source != "" {
			return checkPaths(m.Target, m.Source)
		}
		return checkPaths(m.Target)
	}
	return fmt.Errorf("%.40q is not a kind of mount", m.Kind)
}

func (s Secret) validate() error {
	if !ValidName(s.Name) {
		return fmt.Errorf("%.40q is not a secret's name", s.Name)
	}
	if !slices.Contains([]Delivery{AsEnv, AsFile, AsInject}, s.As) {
		return fmt.Errorf("%.40q is not a way to deliver a secret", s.As)
	}
	return checkEach("hosts", s.Hosts, MaxRules, checkHost)
}

func (s Secret) validateAwaited() error {
	if s.As != AsInject || len(s.Given) > 0 {
		return fmt.Errorf("the secret %.40q cannot wait for a value", s.Name)
	}
	return s.validate()
}

func checkHost(host string) error {
	_, err := hostrule.Parse(host)
	return err
}

func (n *Network) validate() error {
	if !slices.Contains([]Mode{ModeNone, ModeAllowlist, ModeHost}, n.Mode) {
		return fmt.Errorf("%.40q is not a network mode", n.Mode)
	}
	checkPort := func(port uint16) error {
		if port == 0 {
			return errors.New("0 is not a port")
		}
		return nil
	}
	checkPublication := func(p Publication) error { return checkPort(p.Ports.Port) }
	checkRule := func(r Rule) error { return checkHost(r.Host) }
	checkSocket := func(s HostSocket) error { return checkPaths(s.Source, s.Target) }
	_, poolErr := n.PoolRange()
	return errors.Join(
		poolErr,
		checkEach("hosts", slices.Concat(n.Allow, n.Deny, n.Quiet), MaxRules, checkRule),
		checkEach("http rules", n.HTTP, MaxRules, func(r HTTPRule) error { return checkHost(r.Host) }),
		checkEach("git rules", n.Git, MaxRules, func(r GitRule) error { return checkHost(r.Host) }),
		checkEach("published ports", n.Publish, MaxRelays, checkPort),
		checkEach("published ports", n.PublishAs, MaxRelays, checkPublication),
		checkEach("secrets", n.Awaited, MaxSecrets, Secret.validateAwaited),
		checkEach("host ports", n.HostPorts, MaxRelays, checkPort),
		checkEach("host sockets", n.HostSockets, MaxRelays, checkSocket),
	)
}
