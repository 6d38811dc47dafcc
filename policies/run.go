package policies

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
)

// Run is what the command line adds to a project.
type Run struct {
	// Command is the command's first word, which may name an agent.
	Command string
	// Backend is empty if it is not known.
	Backend            string
	Read, Write, Allow []string
	// Env holds NAME or NAME=VALUE.
	Env []string
	// Publish holds PORT or HOSTPORT:PORT.
	Publish    []string
	HostPorts  []uint16
	NoSnapshot bool
	Containers bool
	// Use names presets, which apply after the project's own.
	Use []string `cbor:",omitempty"`
}

func flagSource(flag string) Source { return Source{Origin: plan.Origin{File: flag}, Layer: LayerFlag} }

func (r Run) uses() (uses []Text) {
	for _, name := range r.Use {
		uses = append(uses, setting.New(name, flagSource("--use")))
	}
	return uses
}

func (m *merger) addFlags(run Run) {
	path := func(arg string) (string, error) {
		if arg == "" {
			return "", errors.New("a path cannot be empty")
		}
		return parsePath(filepath.Clean(m.catalog.ArgumentPath(arg)))
	}
	port := func(port uint16) (uint16, error) { return parsePort(strconv.Itoa(int(port))) }
	var s Settings
	s.Filesystem.Read = flagValues(m, "--read", run.Read, path)
	s.Filesystem.Write = flagValues(m, "--write", run.Write, path)
	s.Network.Allow = flagValues(m, "--allow", run.Allow, ParseHost)
	s.Network.Publish = flagValues(m, "--publish", run.Publish, plan.ParsePortMap)
	s.Network.HostPorts = flagValues(m, "--host-port", run.HostPorts, port)
	if run.NoSnapshot {
		s.Snapshot = setting.New(false, flagSource("--no-snapshot"))
	}
	if run.Containers {
		s.Containers = setting.New(true, flagSource("--containers"))
	}
	for _, arg := range run.Env {
		name, value, isSet := strings.Cut(arg, "=")
		if !isSet {
			s.Env.Pass = append(s.Env.Pass, flagValues(m, "--env", []string{name}, parseVariablePattern)...)
			continue
		}
		for _, valid := range flagValues(m, "--env", []string{name}, parseVariable) {
			s.Env.Set = append(s.Env.Set, Variable{name, value, valid.Source})
		}
	}
	m.add(s)
}

func flagValues[A, T any](m *merger, flag string, args []A, parse func(A) (T, error)) (values []Value[T]) {
	for _, arg := range args {
		if value, err := parse(arg); err != nil {
			m.problems = append(m.problems, Problem{plan.Origin{File: flag}, err.Error()})
		} else {
			values = append(values, setting.New(value, flagSource(flag)))
		}
	}
	return values
}
