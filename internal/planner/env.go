package planner

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/policies"
)

// browser stands in for a web browser, so that a login can be finished outside.
const browser = `#!/bin/sh
{ printf '\r\nOpen this address in your browser:\r\n%s\r\n' "$1" > /dev/tty; } 2> /dev/null ||
  printf 'Open this address in your browser:\n%s\n' "$1" >&2
`

// passEnv starts the environment from the policy. Later steps add what the policy leaves unset.
func (b *builder) passEnv() error {
	for _, entry := range b.req.Env {
		name, value, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(b.policy.Env.Pass, func(p policies.Text) bool { return policies.MatchesName(p.Value, name) }) {
			b.env[name] = value
		}
	}
	for _, v := range b.policy.Env.Set {
		if b.env[v.Name] = v.Value; v.Layer != policies.LayerFlag {
			b.env[v.Name] = b.inHome(v.Value)
		}
	}
	b.env["HOME"] = filepath.Clean(b.req.Places.Home)
	b.env["SBX_PROJECT"], b.env["SBX_ID"] = b.Project.Name, b.plan.ID
	b.setDefault("BROWSER", generatedDir+"/browser")
	b.generate(generatedDir+"/browser", fromSystem, []byte(browser))
	return nil
}

func (b *builder) setDefault(name, value string) {
	if _, set := b.env[name]; !set {
		b.env[name] = value
	}
}

func (b *builder) environment() []string {
	list := make([]string, 0, len(b.env))
	for _, name := range slices.Sorted(maps.Keys(b.env)) {
		list = append(list, name+"="+b.env[name])
	}
	return list
}

// showTerminal shows the description of the caller's terminal, if the system lacks it.
func (b *builder) showTerminal() error {
	term := b.env["TERM"]
	if term == "" || strings.Contains(term, "/") {
		return nil
	}
	dirs := append([]string{b.req.getenv("TERMINFO"), b.home.real + "/.terminfo"}, filepath.SplitList(b.req.getenv("TERMINFO_DIRS"))...)
	for _, dir := range dirs {
		if f := b.host.find(dir, term[:1], term); dir != "" && f.isFile() && !b.host.steered(f) {
			origin := plan.Origin{File: "TERM"}
			if b.checkSource(plan.Read, f, origin) == nil {
				b.add(plan.Mount{Kind: plan.File, Target: filepath.Join(generatedDir, "terminfo", term[:1], term), Source: f.real, Origin: origin})
				b.env["TERMINFO"] = generatedDir + "/terminfo"
				break
			}
		}
	}
	return nil
}
