package verdict

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

// gitSet is the git blocks of a ceiling, or of one part of the user's policy. A push must match one of them.
type gitSet struct {
	name  string
	rules []gitRule
	// by is the zero value for the user's own policy.
	by ceiling
}

type gitRule struct {
	rule
	push, branches []string
}

func (p *Policy) compileGit(c *compiler, rules []plan.GitRule, by ceiling) {
	var sets []gitSet
	for _, r := range rules {
		name := r.Set
		at := slices.IndexFunc(sets, func(s gitSet) bool { return s.name == name })
		if at < 0 {
			at = len(sets)
			sets = append(sets, gitSet{name: name, by: by})
		}
		compiled := c.rule(r.Rule)
		sets[at].rules = append(sets[at].rules, gitRule{compiled, r.Push, r.Branches})
		p.guards = append(p.guards, guard{anyPort(compiled), "git", by})
	}
	p.git = append(p.git, sets...)
}

// Pushes is the git rules for one target. Each method takes the verdict so far, and returns it if no rule objects.
type Pushes struct {
	target Target
	sets   []gitSet
}

// Pushes returns the git rules that name the target's host, and whether there are any.
func (p *Policy) Pushes(t Target) (Pushes, bool) {
	pushes := Pushes{target: t}
	for _, set := range p.git {
		set.rules = slices.DeleteFunc(slices.Clone(set.rules), func(r gitRule) bool { return !t.matches(r.Rule) })
		if len(set.rules) > 0 {
			pushes.sets = append(pushes.sets, set)
		}
	}
	return pushes, len(pushes.sets) > 0
}

// Repository decides whether anything may be pushed to a repository.
func (p Pushes) Repository(name string, v Verdict) Verdict {
	for _, set := range p.sets {
		if len(set.matching(p.target, name)) == 0 {
			var permitted []string
			for _, r := range set.rules {
				if r.DeniesPort(p.target.Port) {
					permitted = append(permitted, r.push...)
				}
			}
			v = set.refuse(set.rules[0], v, fmt.Sprintf("a push to %.200q", name), "push", permitted)
		}
	}
	return v
}

// Ref decides whether a ref of a repository may be created, changed or deleted.
func (p Pushes) Ref(repository, ref string, v Verdict) Verdict {
	return p.underBranches(repository, v, fmt.Sprintf("a push to %.200q", ref), func(pattern string) bool {
		if strings.HasPrefix(pattern, "refs/") {
			return matches(pattern, ref)
		}
		branch, isBranch := strings.CutPrefix(ref, "refs/heads/")
		return isBranch && matches(pattern, branch)
	})
}

// AnyRef decides on a push that could change any ref of a repository. what describes it.
func (p Pushes) AnyRef(repository, what string, v Verdict) Verdict {
	return p.underBranches(repository, v, what, func(string) bool { return false })
}

// LimitsRefs reports whether the refs of a push to the repository matter, if only to a report-only ceiling.
func (p Pushes) LimitsRefs(repository string) bool {
	return p.AnyRef(repository, "", Verdict{}) != Verdict{}
}

// Unreadable decides on a request that may change a repository in a way that cannot be checked. what describes it.
func (p Pushes) Unreadable(what string, v Verdict) Verdict {
	for _, set := range p.sets {
		v = guard{set.rules[0].rule, "git", set.by}.refuse(v, what+" is not allowed under")
	}
	return v
}

func (p Pushes) underBranches(repository string, v Verdict, what string, permits func(pattern string) bool) Verdict {
	for _, set := range p.sets {
		rules := set.matching(p.target, repository)
		permitsRule := func(r gitRule) bool { return len(r.branches) == 0 || slices.ContainsFunc(r.branches, permits) }
		if len(rules) > 0 && !slices.ContainsFunc(rules, permitsRule) {
			var permitted []string
			for _, r := range rules {
				permitted = append(permitted, r.branches...)
			}
			v = set.refuse(rules[0], v, what, "branches", permitted)
		}
	}
	return v
}

func (s gitSet) matching(t Target, repository string) (rules []gitRule) {
	permits := func(pattern string) bool { return matches(pattern, repository) }
	for _, r := range s.rules {
		if r.DeniesPort(t.Port) && slices.ContainsFunc(r.push, permits) {
			rules = append(rules, r)
		}
	}
	return rules
}

func (s gitSet) refuse(r gitRule, v Verdict, what, attribute string, permitted []string) Verdict {
	const maxListed = 10
	denial := r.verdict(record.Deny, what+" is not allowed by git")
	if s.by.Name != "" {
		denial.Rule += " of the ceiling " + strconv.Quote(s.by.Name)
	}
	denial.Rule += fmt.Sprintf(": %s = %q", attribute, permitted[:min(len(permitted), maxListed)])
	if len(permitted) > maxListed {
		denial.Rule += " and more"
	}
	return s.by.overrule(v, denial)
}

// matches differs from doublestar in that "agent/**" does not match "agent" itself.
func matches(pattern, name string) bool {
	if strings.HasSuffix(pattern, "/**") {
		pattern += "/*"
	}
	return doublestar.MatchUnvalidated(pattern, name)
}
