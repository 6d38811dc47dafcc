package policies

import (
	"cmp"

	"sbx/internal/model/setting"
)

// A project can run in another folder than its own: a worktree of its repository, or any that --dir names. The policy
// stays that of the project's own directory.

// In returns the project as it runs in a real directory other than its own. top is the folder that takes the place of
// the project's checkout: dir, or one above it.
func (p Project) In(dir, top string) Project {
	p.Main, p.Dir, p.Top = p.OwnDir(), dir, top
	return p
}

// OwnDir returns the project's own directory, wherever it runs.
func (p Project) OwnDir() string { return cmp.Or(p.Main, p.Dir) }

func (c *Catalog) expanderFor(p Project) setting.Expander {
	e := c.expander(p.Dir)
	e.Main, e.Top = p.Main, p.Top
	return e
}

// addOtherRestrictions applies what narrows the policy in the RepoFile of the folder in which the project runs. The
// rest of that file never applies, and the file cannot take anything out of the project's own: a sandbox could have
// committed it.
func (m *merger) addOtherRestrictions() {
	project := m.policy.Project
	if project.Main == "" {
		return
	}
	doc, _ := readRepoFile(project.Dir)
	if doc == nil {
		return
	}
	m.problems = append(m.problems, doc.problems...)
	if len(doc.problems) == 0 && len(doc.definitions) > 0 {
		narrower, _ := doc.definitions[0].settings.split(&m.policy.Settings)
		m.add(narrower)
	}
}
