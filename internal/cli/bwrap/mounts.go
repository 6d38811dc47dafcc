package bwrap

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"sbx/internal/model/plan"
)

func (s *script) mounts() {
	s.section("Files")
	s.line("add", "--proc", "/proc", "--dev", "/dev")
	s.line("add", "--perms", "1777", "--tmpfs", "/tmp", "--perms", "1777", "--tmpfs", "/var/tmp")
	var origin plan.Origin
	mounts := withoutCopies(withProtectedFiles(s.plan))
	for i, m := range mounts {
		if m.Origin != origin {
			origin = m.Origin
			s.comment("%s", origin)
		}
		s.mount(m, mounts[:i])
	}
	s.line("add", "--remount-ro", "/")
}

// withoutCopies replaces the mounts of private copies, which sbx creates at each start, with read-only mounts or masks.
func withoutCopies(mounts []plan.Mount) []plan.Mount {
	mounts = slices.Clone(mounts)
	for i, m := range mounts {
		if m.Source == "" || m.Source == m.Target {
			continue
		}
		switch m.Origin {
		case plan.Origin{File: "protect"}:
			mounts[i] = plan.Mount{Kind: plan.Redirect, Target: m.Target, Origin: m.Origin}
		case plan.Origin{File: "hide"}:
			mounts[i] = plan.Mount{Kind: plan.Mask, Target: m.Target, Origin: m.Origin}
		}
	}
	return mounts
}

func (s *script) mount(m plan.Mount, earlier []plan.Mount) {
	switch m.Kind {
	case plan.Read, plan.Overlay:
		s.line("add", "--ro-bind", m.Source, m.Target)
	case plan.Write:
		if m.Target == s.plan.Home {
			s.line("mkdir", "-p", "-m", "700", m.Source)
		}
		s.line("add", "--bind", m.Source, m.Target)
	case plan.Device:
		s.line("add", "--dev-bind", m.Source, m.Target)
	case plan.Temp:
		s.line("add", "--tmpfs", m.Target)
	case plan.Copy:
		if m.Source != "" {
			s.line("copy", m.Source, m.Target)
		} else {
			s.data("--bind", m)
		}
	case plan.File:
		s.data("--ro-bind", m)
	case plan.Link, plan.Mask, plan.Pin, plan.Redirect:
		s.cover(m, earlier)
	}
}

// cover writes a mount that depends on what an earlier mount put at its target.
func (s *script) cover(m plan.Mount, earlier []plan.Mount) {
	source, below := hostPathAt(m.Target, earlier)
	switch {
	case m.Kind == plan.Link && below == plan.Write: // the symlink persists between runs
		fmt.Fprintf(s, "[ -L %s ] || %s\n", quote(source), quote("add", "--symlink", string(m.Data), m.Target))
	case m.Kind == plan.Link:
		s.line("add", "--symlink", string(m.Data), m.Target)
	case source == "":
	case m.Kind == plan.Mask:
		s.line("hide", source, m.Target)
	case below != plan.Write: // nothing there reaches the host
	case m.Kind == plan.Pin:
		s.line("pin", "--bind", source, m.Target)
	default:
		s.line("pin", "--ro-bind", source, m.Target)
	}
}

// hostPathAt returns the host path that the mounts expose at target, if any, and the kind of mount that exposes it.
func hostPathAt(target string, mounts []plan.Mount) (string, plan.MountKind) {
	for i, m := range slices.Backward(mounts) {
		if m.Kind == plan.Pin || !plan.Under(target, m.Target) {
			continue
		}
		if m.Kind == plan.Redirect {
			source, _ := hostPathAt(target, mounts[:i])
			return source, plan.Read
		}
		if m.Source == "" {
			return "", m.Kind
		}
		return m.Source + strings.TrimPrefix(target, m.Target), m.Kind
	}
	return "", ""
}

func (s *script) data(option string, m plan.Mount) {
	var parts []string
	if m.Source != "" {
		parts = append(parts, quote("cat", m.Source))
	}
	if bytes.ContainsRune(m.Data, 0) {
		parts = append(parts, "base64 -d <<< "+base64.StdEncoding.EncodeToString(m.Data))
	} else if len(m.Data) > 0 || m.Source == "" {
		parts = append(parts, quote("printf", "%s", string(m.Data)))
	}
	fmt.Fprintf(s, "%s < <(%s)\n", quote("data", option, m.Target), strings.Join(parts, "; "))
}
