package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"sbx/internal/cli/allow"
	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/policies"
)

// cautions warns of settings that open more than their names suggest.
func cautions(p *policies.Policy) (notes []string) {
	if p.Network.Mode.Value == plan.ModeHost {
		notes = append(notes, `mode "host" opens everything that this machine can reach: the internet, `+
			"your local network and VPN, cloud metadata, every service on localhost, and the host's abstract sockets "+
			"if the kernel cannot block them. The allowlist does not apply, "+
			"and deny applies only to addresses and ranges")
	}
	if p.Containers.Value {
		notes = append(notes, "containers = true exposes more of the kernel: user namespaces, and the mounts, "+
			"network devices and packet filters that root can set up in them. Like nested = true, "+
			"it also weakens protect")
	} else if p.Nested.Value {
		notes = append(notes, "nested = true weakens protect: a program in its own user namespace can move "+
			"a protected folder aside. It also exposes more of the kernel")
	}
	if !p.Snapshot.Value {
		notes = append(notes, "snapshot = false means that `sbxctl changes` and `sbxctl undo` do not work for a run")
	}
	return notes
}

func (a *app) printExplanation(e *explanation, asJSON bool) error {
	if asJSON {
		return a.printJSON(e)
	}
	err := errors.Join(
		a.printSection("", slices.Concat(e.Sandbox.rows(), e.heading(), e.settings())),
		a.printSection("Added by sbx", append(entryRows(allow.AddedBySbx(e.Policy, e.Mounts)), e.defaultRules()...)),
	)
	for _, c := range e.Ceilings {
		title := fmt.Sprintf("Ceiling %q, %s", c.Name, c.Origin)
		if !c.Enforced {
			title += ", only reported"
		}
		rows := entryRows(c.Entries)
		if c.Message != "" {
			rows = append(rows, []string{"message", c.Message})
		}
		err = errors.Join(err, a.printSection(title, rows))
	}
	var notes [][]string
	for _, note := range e.Notes {
		notes = append(notes, []string{"- " + strings.ReplaceAll(note, "\n  ", "; ")})
	}
	return errors.Join(err,
		a.printSection("Left out, since it is above a ceiling", excessRows(e.LeftOut)),
		a.printSection("If its ceiling were enforced", trialRows(e.Trial)),
		a.printSection("Not applied, since "+policies.RepoFile+" is not trusted", entryRows(e.Untrusted)),
		a.printSection("Notes", notes),
	)
}

// printSection uses fixed column widths, so that one long value does not push every origin off the screen.
func (a *app) printSection(title string, rows [][]string) error {
	const settingWidth, valueWidth = 21, 44
	if title != "" && len(rows) > 0 {
		fmt.Fprintf(a.stdout, "\n%s\n", paint(a.stdout, bold, text.Line(title)+":"))
	}
	places, _ := a.places() // cannot fail once the catalog has loaded
	for _, row := range rows {
		row = append(row, "", "")
		setting, value := text.Line(row[0]), text.Line(row[1])
		origin := text.Line(paths.Shorten(places.Home, row[2]))
		line := fmt.Sprintf("%-*s %-*s  %s", settingWidth, setting, valueWidth, value, origin)
		if _, err := fmt.Fprintln(a.stdout, strings.TrimRight(line, " ")); err != nil {
			return err
		}
	}
	return nil
}

func (e *explanation) heading() (rows [][]string) {
	if project := e.Project; project.Name != "" {
		origin := project.Origin.String()
		rows = [][]string{{"project", project.Name, origin}, {"dir", project.Dir, origin}}
	}
	for _, agent := range e.Agents {
		rows = append(rows, []string{"agent", agent.Name + ": " + text.Shell(agent.Command...), agent.Origin.String()})
		for _, file := range agent.SettingsFiles {
			rows = append(rows, []string{"settings", file.Path + skipped(file.Path), file.Origin.String()})
		}
	}
	return rows
}

func (e *explanation) settings() [][]string {
	pathSettings := []string{"filesystem.read", "filesystem.write", "filesystem.copy", "network.host_sockets"}
	entries := append(e.Entries(), e.ManagedEntries()...)
	for i, entry := range entries {
		if entry.Layer.Optional() && slices.Contains(pathSettings, entry.Setting) {
			entries[i].Value += skipped(entry.Value)
		}
	}
	return entryRows(entries)
}

func skipped(path string) string {
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return " (missing, skipped)"
	}
	return ""
}

func (e *explanation) defaultRules() [][]string {
	return [][]string{
		{"hide", strings.Join(e.DefaultHide, " "), "default"},
		{"protect", "git's hooks and configuration, " + strings.Join(e.DefaultProtect, " "), "default"},
		{"protect", policies.RepoFile, "always"},
	}
}

// entryRows returns a row for each entry, except that env.pass entries from the same line share one.
func entryRows(entries []policies.Entry) (rows [][]string) {
	for i, e := range entries {
		if i > 0 && e.Setting == "env.pass" && e.Setting == entries[i-1].Setting && e.Origin == entries[i-1].Origin {
			rows[len(rows)-1][1] += " " + e.Value
		} else {
			rows = append(rows, []string{e.Setting, e.Value, e.Origin.String()})
		}
	}
	return rows
}

func excessRows(excesses []policies.Excess) (rows [][]string) {
	for _, e := range excesses {
		origin := fmt.Sprintf("%s; ceiling %q, %s", e.Origin, e.Ceiling, e.Limit)
		rows = append(rows, []string{e.Setting, e.Value, origin})
	}
	return rows
}

func trialRows(trial []plan.Prediction) (rows [][]string) {
	for _, p := range trial {
		why := fmt.Sprintf("%s; ceiling %q, %s %s", p.Effect, p.Ceiling, p.RuleOrigin, p.Rule)
		rows = append(rows, []string{p.Setting, p.Value, why})
	}
	return rows
}
