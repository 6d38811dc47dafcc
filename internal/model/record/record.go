// Package record defines what is stored about each run: its record and its log of network decisions.
// It knows their formats, but not where a backend stores them.
package record

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Version is the format of a record.
const Version = 1

// Release is the version of sbx, which the build sets.
var Release = "devel"

// The states of a sandbox.
const (
	Running = "running"
	Exited  = "exited"
)

// Record is one run, as `show --json` prints it.
type Record struct {
	Version    int    `json:"version"`
	ID         string `json:"id"`
	Project    string `json:"project"`
	ProjectKey string `json:"project_key"`
	Dir        string `json:"dir"`
	Command    string `json:"command"`
	User       string `json:"user"`
	UID        uint32 `json:"uid"`
	State      string `json:"state"`
	Backend    string `json:"backend"`
	Unit       string `json:"unit"`
	Network    string `json:"network"`
	Detached   bool   `json:"detached"`
	Review     bool   `json:"review"`
	Ask        bool   `json:"ask"`
	// MainDir is the project's own directory if Dir is another, such as a worktree. Otherwise it is empty.
	MainDir string `json:"main_dir"`
	// Release is the version of sbx that started the run. It is empty for 0.1.1 and earlier.
	Release string `json:"release"`

	Started    time.Time  `json:"started"`
	Ended      *time.Time `json:"ended"`
	ExitStatus *int       `json:"exit_status"`
	Reason     string     `json:"reason"`

	// PID is the sandbox's first process, and Namespaces its namespaces, as the host sees them.
	PID          int               `json:"pid"`
	Namespaces   map[string]string `json:"namespaces"`
	PolicyDigest string            `json:"policy_digest"`
	AdminDigest  string            `json:"admin_digest"`

	// Flagged lists the first MaxFlagged protected paths that the sandbox changed, each absolute or relative to Dir.
	Flagged []string `json:"flagged"`
	// Notes are what the supervisor had to tell the user at the end.
	Notes []string `json:"notes"`

	// Grants lists the changes to what the sandbox may reach since its start, oldest first.
	Grants []Grant `json:"grants"`

	// Changes is null while the sandbox runs, under --review, and without snapshots.
	Changes *Changes `json:"changes"`

	// These are computed when the record is read.
	Memory   uint64 `json:"memory"`
	CPUUsec  uint64 `json:"cpu_usec"`
	Denials  int    `json:"denials"`
	Outdated bool   `json:"outdated"`
	Ports    []Port `json:"ports"`
	// Problem describes damage to the record, and how to fix it.
	Problem string `json:"problem,omitempty"`
}

// Grant is one update of a running sandbox.
type Grant struct {
	Time time.Time `json:"time"`
	// Changes says what it gained and lost, as in "+read /home/dev/notes" and "-allow example.com".
	Changes []string `json:"changes"`
	// AdminDigest identifies the administrator's policy that permitted it. It is empty for a host
	// that was added without a new plan.
	AdminDigest string `json:"admin_digest,omitempty"`
}

// Changes counts what changed in the writable folders during a run.
type Changes struct {
	Files   int `json:"files"`
	Refs    int `json:"refs"`
	Commits int `json:"commits"`
	// Summary says that in a line. It is empty if nothing changed.
	Summary string `json:"summary"`
}

// OutdatedBy reports whether the run has got anything under another administrator's policy than this one.
func (r Record) OutdatedBy(adminDigest string) bool {
	underAnother := func(g Grant) bool { return g.AdminDigest != "" && g.AdminDigest != adminDigest }
	return r.AdminDigest != adminDigest || slices.ContainsFunc(r.Grants, underAnother)
}

// OwnDir returns the project's own directory.
func (r Record) OwnDir() string { return cmp.Or(r.MainDir, r.Dir) }

// Program returns the command without its arguments.
func (r Record) Program() string {
	program, _, _ := strings.Cut(r.Command, " ")
	return program
}

// FlaggedCount formats the number of flagged paths, with a plus if there may be more than are recorded.
func (r Record) FlaggedCount() string {
	if len(r.Flagged) == MaxFlagged {
		return strconv.Itoa(MaxFlagged) + "+"
	}
	return strconv.Itoa(len(r.Flagged))
}

// FillEmpty replaces nil lists and maps, so that none of them is null in JSON.
func (r *Record) FillEmpty() {
	if r.Namespaces == nil {
		r.Namespaces = map[string]string{}
	}
	if r.Flagged == nil {
		r.Flagged = []string{}
	}
	if r.Ports == nil {
		r.Ports = []Port{}
	}
	if r.Grants == nil {
		r.Grants = []Grant{}
	}
	if r.Notes == nil {
		r.Notes = []string{}
	}
}
