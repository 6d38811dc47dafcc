package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"sbx/internal/backend"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/workspace/review"
)

func init() { commands = append(commands, (*app).listCommand) }

// listed is a record with the size of the changes that are held for it.
type listed struct {
	record.Record
	Held int64 `json:"held"`
}

func (a *app) withHeld(r record.Record) listed {
	places, err := a.places()
	if err != nil || r.UID != uint32(os.Getuid()) {
		return listed{Record: r}
	}
	return listed{r, review.Size(places, r)}
}

// withLayers adds a placeholder record for each run that still has held changes but whose record has been pruned.
func (a *app) withLayers(runs []run) []run {
	places, err := a.places()
	if err != nil {
		return runs
	}
	for _, orphan := range review.Records(places) {
		if !slices.ContainsFunc(runs, func(r run) bool { return r.ID == orphan.ID }) {
			user, _ := a.user()
			orphan.User = user.Name
			orphan.UID = uint32(os.Getuid())
			orphan.FillEmpty()
			runs = append(runs, run{Record: orphan})
		}
	}
	slices.SortStableFunc(runs, byStart)
	return runs
}

func (a *app) listCommand() *cobra.Command {
	var all, asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List running sandboxes",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return a.list(all, asJSON) },
	}
	cmd.Flags().BoolVar(&all, "all", false, "include ended sandboxes, and show the size of held changes")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (a *app) list(all, asJSON bool) error {
	runs, failure := a.runs(func(b backend.Backend) ([]record.Record, error) { return b.List(all) })
	if all {
		runs = a.withLayers(runs)
	}
	found := []listed{}
	for _, r := range runs {
		if all {
			found = append(found, a.withHeld(r.Record))
		} else {
			found = append(found, listed{Record: r.Record})
		}
	}
	var err error
	if asJSON {
		err = a.printJSON(found)
	} else {
		err = a.printTable(listRows(found, all))
	}
	for _, r := range found {
		if r.Problem != "" {
			a.note("%s", r.Problem)
		}
	}
	if failure != nil {
		return failure
	}
	return err
}

func listRows(found []listed, all bool) [][]string {
	others := slices.ContainsFunc(found, func(r listed) bool { return r.UID != uint32(os.Getuid()) })
	anyFlagged := slices.ContainsFunc(found, func(r listed) bool { return len(r.Flagged) > 0 })
	anyPorts := slices.ContainsFunc(found, func(r listed) bool { return len(r.Ports) > 0 })
	row := func(id, user, project, state, age, memory, denials, ports, flagged, held, command string) []string {
		cells := []string{id}
		if others {
			cells = append(cells, user)
		}
		cells = append(cells, project, state, age, memory, denials)
		if anyPorts {
			cells = append(cells, ports)
		}
		if anyFlagged {
			cells = append(cells, flagged)
		}
		if all {
			cells = append(cells, held)
		}
		return append(cells, command)
	}
	rows := [][]string{
		row("ID", "USER", "PROJECT", "STATE", "AGE", "MEMORY", "DENIALS", "PORTS", "FLAGGED", "HELD", "COMMAND"),
	}
	for _, r := range found {
		command := []rune(r.Command)
		if len(command) > 48 {
			command = append(command[:45], '.', '.', '.')
		}
		rows = append(rows, row(r.ID, r.User, projectCell(r.Record), state(r.Record), age(r.Started), size(r.Memory),
			strconv.Itoa(r.Denials), portList(r.Ports), r.FlaggedCount(), size(uint64(r.Held)), string(command)))
	}
	return rows
}

// projectCell tells the runs in a project's worktrees apart.
func projectCell(r record.Record) string {
	if r.MainDir == "" {
		return r.Project
	}
	return r.Project + ":" + filepath.Base(r.Dir)
}

func portList(ports []record.Port) string {
	const maxShown = 4
	var words []string
	for _, port := range ports[:min(len(ports), maxShown)] {
		words = append(words, port.String())
	}
	if len(ports) > maxShown {
		words = append(words, "...")
	}
	return cmp.Or(strings.Join(words, ","), "-")
}

func state(r record.Record) string {
	switch {
	case r.Problem != "":
		return "damaged"
	case r.ExitStatus != nil:
		return fmt.Sprintf("%s (%d)", r.State, *r.ExitStatus)
	}
	var marks []string
	if r.Outdated {
		marks = append(marks, "policy out of date")
	}
	if r.State == record.Running && olderRelease(r.Release, Version) {
		marks = append(marks, "older release")
	}
	if len(marks) == 0 {
		return r.State
	}
	return r.State + " (" + strings.Join(marks, ", ") + ")"
}

// olderRelease compares the numbers in two versions. Records have no release up to 0.1.1.
func olderRelease(release, than string) bool {
	numbers := func(version string) (list []int) {
		for digits := range strings.FieldsFuncSeq(version, func(c rune) bool { return !unicode.IsDigit(c) }) {
			n, _ := strconv.Atoi(digits)
			list = append(list, n)
		}
		return list
	}
	return release == "" || slices.Compare(numbers(release), numbers(than)) < 0
}

func size(bytes uint64) string {
	if bytes == 0 {
		return "-"
	}
	return text.Size(bytes)
}

func age(since time.Time) string {
	switch passed := time.Since(since); {
	case since.IsZero():
		return "-"
	case passed < time.Minute:
		return fmt.Sprintf("%ds", int(passed.Seconds()))
	case passed < time.Hour:
		return fmt.Sprintf("%dm", int(passed.Minutes()))
	case passed < 48*time.Hour:
		return fmt.Sprintf("%dh", int(passed.Hours()))
	default:
		return fmt.Sprintf("%dd", int(passed.Hours()/24))
	}
}
