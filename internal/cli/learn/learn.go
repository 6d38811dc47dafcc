// Package learn works out, from what a command tried in vain, the policy lines that would let it through.
//
// The trace is made inside the sandbox, so the command can forge it. Nothing here
// changes a policy: the result is a proposal for the user to read.
package learn

import (
	"slices"
	"strings"

	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

// A report stays short enough to be read before it is accepted.
const (
	maxEntries  = 30
	maxWarnings = 15
)

// Run is what is known of a run, besides its trace.
type Run struct {
	Plan   *plan.Plan
	Log    []record.Entry
	Places paths.User
	// Projects holds the directories of the user's projects.
	Projects []string
	Presets  []Preset
	// Check says why a start with these lines would be refused, as by a ceiling.
	Check func(Lines) error
}

// Warning is something that the command tried, and that is not proposed.
type Warning struct{ Subject, Why string }

// Report is the outcome of a run.
type Report struct {
	Lines
	Warnings []Warning
	// Cut says that the command tried more than the report holds.
	Cut bool
}

// Propose reads the trace and the log against the host as it is now.
func Propose(run Run, trace *Trace) Report {
	r := Report{Cut: trace.cut}
	r.proposePaths(run, trace.misses)
	r.proposeHosts(run.Log)
	r.proposePeers(run.Plan.Network, trace.peers)
	r.keepAcceptable(run)
	r.usePresets(run.Presets)
	return r
}

// keepAcceptable drops the entries that would keep the project from starting, and those past the bound.
func (r *Report) keepAcceptable(run Run) {
	entries := r.each()
	if len(entries) > maxEntries {
		entries, r.Cut = entries[:maxEntries], true
	}
	r.Lines = Lines{}
	for _, e := range entries {
		if err := run.Check(e.lines); err != nil {
			why, _, _ := strings.Cut(err.Error(), "\n")
			r.warn(paths.Shorten(run.Plan.Home, e.name), why)
			continue
		}
		r.add(e.lines)
	}
}

func (r *Report) warn(subject, why string) {
	switch {
	case slices.ContainsFunc(r.Warnings, func(w Warning) bool { return w.Subject == subject }):
	case len(r.Warnings) >= maxWarnings:
		r.Cut = true
	default:
		r.Warnings = append(r.Warnings, Warning{subject, why})
	}
}
