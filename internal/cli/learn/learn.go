// Package learn works out which lines of policy would allow what a command was denied.
//
// The trace is recorded inside the sandbox, so the command can forge it. Nothing here
// changes a policy: the result is a proposal for the user to read.
package learn

import (
	"slices"
	"strings"

	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

// These limits keep a report short enough that the user reads it before accepting it.
const (
	maxEntries  = 30
	maxWarnings = 15
)

// Run is what is known about a run, apart from its trace.
type Run struct {
	Plan   *plan.Plan
	Log    []record.Entry
	Places paths.User
	// Projects holds the directories of the user's projects.
	Projects []string
	Presets  []Preset
	// Check returns the error with which a start with these lines would be refused, for example by a ceiling.
	Check func(Lines) error
}

// Warning is something that the command tried and that is not proposed, with the reason.
type Warning struct{ Subject, Why string }

// Report is the outcome of a run.
type Report struct {
	Lines
	Warnings []Warning
	// Truncated is true if the command tried more than the report lists.
	Truncated bool
}

// Propose compares the trace and the network log with the current state of the host.
func Propose(run Run, trace *Trace) Report {
	r := Report{Truncated: trace.truncated}
	r.proposePaths(run, trace.misses)
	r.proposeHosts(run.Log)
	r.proposePeers(run.Plan.Network, trace.peers)
	r.keepAcceptable(run)
	r.usePresets(run.Presets)
	return r
}

// keepAcceptable drops the entries that would stop the project from starting, and those beyond maxEntries.
func (r *Report) keepAcceptable(run Run) {
	entries := r.each()
	if len(entries) > maxEntries {
		entries = entries[:maxEntries]
		r.Truncated = true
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
		r.Truncated = true
	default:
		r.Warnings = append(r.Warnings, Warning{subject, why})
	}
}
