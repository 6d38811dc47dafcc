package policies

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"sbx/internal/model/plan"
)

// Git is a git block. Its fields are those of plan.GitRule.
type Git struct {
	Host     string   `json:"host"`
	Push     []string `json:"push"`
	Branches []string `json:"branches"`
	Source
}

// Rule returns the block as a plan has it. Only the blocks of one file and layer are alternatives, so that no preset
// and no repository can widen what another file says.
func (g Git) Rule() plan.GitRule {
	return plan.GitRule{
		Rule: plan.Rule{Host: g.Host, Origin: g.Origin}, Push: g.Push, Branches: g.Branches,
		Set: string(g.Layer) + " " + g.Origin.File,
	}
}

// Restricts is false for a block that permits every push.
func (g Git) Restricts() bool { return len(g.Branches) > 0 || !slices.Contains(g.Push, "**") }

func (g Git) entry() Entry {
	return Entry{Setting: "network.git", Value: g.Rule().String(), Source: g.Source}
}

func (d decoder) git(n node) Git {
	var push, branches []Text
	host := d.namedBlock(n, parseNamedHost, fields{
		"push": stringOf(parseRepositoryPattern).list(d, &push),
		"branches": func(n node) {
			if n.kind == kindList && len(n.items) == 0 {
				d.add(n.line, "branches is empty: leave it out for any ref, or write push = [] for no push at all")
			}
			stringOf(parseBranchPattern).list(d, &branches)(n)
		},
	})
	if _, set := n.child("push"); !set && n.kind == kindBlock {
		if _, set := n.child("branches"); !set {
			d.add(n.line, `git needs push or branches: write push = ["acme/*"], or push = [] for no push at all`)
		}
		push = []Text{{Value: "**"}}
	}
	for _, pattern := range push {
		if name, _, _ := strings.Cut(host, ":"); strings.HasPrefix(pattern.Value, name+"/") {
			d.add(pattern.Origin.Line, "write %q without the host", pattern.Value)
		}
	}
	return Git{Host: host, Push: Values(push), Branches: Values(branches), Source: d.source(n)}
}

func parseRepositoryPattern(s string) (string, error) {
	pattern := strings.TrimSuffix(strings.Trim(s, "/"), ".git")
	if !validRefPattern(pattern) {
		const format = `%.100q is not a pattern for repositories: write it without the host, as in "acme/*"`
		return "", fmt.Errorf(format, s)
	}
	return pattern, nil
}

func parseBranchPattern(s string) (string, error) {
	if !validRefPattern(s) || strings.Contains(s, " ") {
		return "", fmt.Errorf(`%.100q is not a pattern for branches: write one such as "agent/**"`, s)
	}
	return s, nil
}

// validRefPattern refuses a leading !, which would look like an exception and match nothing.
func validRefPattern(s string) bool {
	return doublestar.ValidatePattern(s) && !slices.Contains(strings.Split(s, "/"), "") && s[0] != '!' &&
		!strings.Contains(s, ":") && !strings.ContainsFunc(s, unicode.IsControl)
}

// effectiveGit drops repeated blocks, and the defaults for a host that has a block in the project.
func effectiveGit(blocks []Git) []Git {
	unique := lastOfEach(blocks, func(g Git) [2]string { return [2]string{g.Rule().Set, g.Rule().String()} })
	return slices.DeleteFunc(unique, func(g Git) bool {
		replaces := func(own Git) bool { return own.Layer == LayerProject && own.Host == g.Host }
		return g.Layer == LayerDefaults && slices.ContainsFunc(blocks, replaces)
	})
}

// GitRules returns the git blocks in force: the policy's own, and those of the ceilings.
func (p *Policy) GitRules() (rules []plan.GitRule) {
	for _, block := range p.Network.Git {
		rules = append(rules, block.Rule())
	}
	_, ofCeilings := p.ceilings.RequestRules()
	return append(rules, ofCeilings...)
}

// CeilingsHTTP returns the http blocks of the enforced ceilings.
func (p *Policy) CeilingsHTTP() []plan.HTTPRule {
	rules, _ := p.ceilings.RequestRules()
	return rules
}

// sshWarnings reports the entries of allow that are for ssh to a host with a git block.
func (p *Policy) sshWarnings() (warnings []Problem) {
	rules := p.GitRules()
	for _, entry := range p.Network.Allow {
		if rule, found := plan.RulesOutSSH(rules, entry.Value); found && !entry.Layer.Optional() {
			const format = "allowing %s has no effect: the git block at %s rules out ssh; use an https:// remote"
			warnings = append(warnings, Problem{entry.Origin, fmt.Sprintf(format, entry.Value, rule.Origin)})
		}
	}
	return warnings
}
