package cli

import (
	"slices"

	"sbx/internal/backend"
	"sbx/internal/model/plan"
)

// The values of listedSecret.Scope.
const (
	scopeProject = "project"
	scopeDefault = "default"
	scopeManaged = "managed"
)

// listedSecret is an element of `secret list --json`.
type listedSecret struct {
	Name  string `json:"name"`
	Scope string `json:"scope"`
	// Project is set only with --user.
	Project string `json:"project,omitempty"`
}

func (a *app) listSecrets(o owner, _ []string) error {
	own, defaults, err := o.backend.Secrets(o.key)
	if err != nil {
		return err
	}
	managed, err := managedInUse(o)
	if err != nil {
		return err
	}
	list := []listedSecret{}
	var rows [][]string
	add := func(name, scope string, remark ...string) {
		list = append(list, listedSecret{Name: name, Scope: scope})
		if scope != scopeManaged && slices.Contains(managed, name) {
			remark = []string{"(not used: your administrator manages it)"}
		}
		rows = append(rows, append([]string{name}, remark...))
	}
	for _, name := range own {
		add(name, scopeOf(o.key))
	}
	for _, name := range defaults {
		if !slices.Contains(own, name) {
			add(name, scopeDefault, "(default)")
		}
	}
	for _, name := range managed {
		add(name, scopeManaged, "(managed)")
	}
	return a.printSecrets(o, list, rows)
}

func scopeOf(key string) string {
	if key == plan.DefaultKey {
		return scopeDefault
	}
	return scopeProject
}

// managedInUse returns the managed secrets that have a value, and that the project's sandboxes get.
func managedInUse(o owner) (names []string, err error) {
	if o.located == nil || o.backend.Name() != backend.Systemd {
		return nil, nil
	}
	blocks, err := o.located.Catalog.Managed()
	if err != nil || len(blocks) == 0 {
		return nil, err
	}
	stored, _, err := o.backend.Secrets(plan.ManagedKey)
	for _, block := range blocks {
		if slices.Contains(stored, block.Name) {
			names = append(names, block.Name)
		}
	}
	return names, err
}

func (a *app) printSecrets(o owner, list []listedSecret, rows [][]string) error {
	if o.asJSON {
		return a.printJSON(list)
	}
	return a.printTable(rows)
}
