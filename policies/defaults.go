package policies

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
	"sbx/policies/ceiling"
)

const blockDefaults = "defaults"

// defaultsBlock is a defaults block. Only the administrator's can have an audience.
type defaultsBlock struct {
	Settings
	audience ceiling.Audience
}

var builtinSource = Source{Origin: plan.Origin{File: "built in"}, Layer: LayerBuiltin}

// addDefaults adds the built-in defaults, the administrator's and the user's, and returns the presets that they use.
func (m *merger) addDefaults() []Text {
	m.policy.Network.Mode = setting.New(plan.ModeAllowlist, builtinSource)
	m.policy.Snapshot = setting.New(true, builtinSource)
	doc := builtin(builtinDefaults)
	m.problems = append(m.problems, doc.problems...)
	for _, block := range doc.defaults {
		m.checker.AlwaysPassed = append(m.checker.AlwaysPassed, block.Env.Pass...)
		m.add(block.Settings)
	}
	for _, block := range m.catalog.defaults() {
		m.add(block.Settings)
	}
	for _, f := range m.catalog.files {
		if len(f.problems) > 0 && f.mayHoldDefaults() {
			const why = "this file may hold your defaults, so no project starts until it is fixed"
			m.problems = append(append(m.problems, f.problems...), Problem{plan.Origin{File: f.path}, why})
		}
	}
	return slices.Clone(m.policy.Use)
}

// selectDefaults returns the administrator's blocks that are for the caller.
func (c *Catalog) selectDefaults() (selected []defaultsBlock, err error) {
	if !slices.ContainsFunc(c.admin.defaults, func(b defaultsBlock) bool { return !b.audience.IsEveryone() }) {
		return c.admin.defaults, nil
	}
	who, err := c.caller.Subject()
	if err != nil {
		return nil, err
	}
	member := ceiling.NewMember(who)
	for _, block := range c.admin.defaults {
		applies, err := block.audience.Binds(member)
		if err != nil {
			return nil, fmt.Errorf("cannot tell which of the administrator's defaults apply: %w", err)
		}
		if applies {
			selected = append(selected, block)
		}
	}
	return selected, nil
}

// defaults returns the administrator's blocks for the caller, and then those in the user's files that are not broken.
func (c *Catalog) defaults() []defaultsBlock {
	selected, _ := c.adminDefaults() // newMerger reports an error, so nothing starts without them
	all := slices.Clone(selected)
	for _, f := range c.files {
		if len(f.problems) == 0 {
			all = append(all, f.defaults...)
		}
	}
	return all
}

// wordBeforeBlock matches a word that may be the header of a block that has no name, even without its brace.
var wordBeforeBlock = regexp.MustCompile(`(?m)(?:^|\*/|\})[^\w#/\n]*(\w+)[ \t]*(?:[={"#/]|\r?$)`)

// mayHoldDefaults guesses whether a broken file was meant to have a defaults block, which may restrict every project.
// It errs towards yes: for a misspelling, a file in UTF-16, and a file that could not be read.
func (f *file) mayHoldDefaults() bool {
	if f.source == "" || len(f.defaults) > 0 || filepath.Base(f.path) == blockDefaults+Extension {
		return true
	}
	words := wordBeforeBlock.FindAllStringSubmatch(strings.ReplaceAll(f.source, "\x00", ""), -1)
	return slices.ContainsFunc(words, func(word []string) bool {
		return didYouMean(word[1], []string{blockDefaults}) != ""
	})
}
