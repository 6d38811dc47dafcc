package policies

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
	"sbx/internal/model/text"
)

// maxProblems limits the errors reported for one file. A file with more is probably not a policy at all.
const maxProblems = 100

// Problem is one error in a policy.
type Problem struct {
	plan.Origin
	Message string `json:"message"`
}

func (p Problem) String() string { return text.Line(p.Origin.String() + ": " + p.Message) }

// report collects the problems of one file.
type report struct {
	file     string
	problems []Problem
}

func (r *report) add(line int, format string, args ...any) {
	origin := plan.Origin{File: r.file, Line: line}
	switch {
	case len(r.problems) < maxProblems:
		r.problems = append(r.problems, Problem{origin, fmt.Sprintf(format, args...)})
	case len(r.problems) == maxProblems:
		r.problems = append(r.problems, Problem{origin, "there are more errors from here on"})
	}
}

// InOrder sorts problems by file and line, and removes duplicates.
func InOrder(problems []Problem) []Problem {
	sorted := slices.Clone(problems)
	slices.SortFunc(sorted, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(sorted)
}

// Problems is the error for a policy that is not valid. It wraps a fail.Error.
type Problems struct {
	List    []Problem
	failure *fail.Error
}

func (p *Problems) Error() string { return p.failure.Cause }
func (p *Problems) Unwrap() error { return p.failure }

func invalid(summary string, problems []Problem) error {
	problems = InOrder(problems)
	var cause strings.Builder
	cause.WriteString(summary)
	for _, problem := range problems {
		cause.WriteString("\n  " + problem.String())
	}
	failure := fail.New(fail.InvalidPolicy, "%s", cause.String()).WithHint("fix that, then run `sbxctl check`")
	return &Problems{problems, failure}
}

func invalidPolicy(problems ...Problem) error { return invalid("the policy is not valid", problems) }

// didYouMean returns a suffix for a message that suggests the closest choice, or nothing if none is close.
func didYouMean(word string, choices []string) string {
	const maxLength = 128
	if len(word) > maxLength {
		return ""
	}
	best := ""
	distance := min(len(word)/3+1, 3) + 1
	for _, choice := range choices {
		if d := levenshtein.Distance(strings.ToLower(word), strings.ToLower(choice), nil); d < distance {
			best = choice
			distance = d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// suggest is like didYouMean, but lists the choices if none is close.
func suggest(word string, choices []string) string {
	return cmp.Or(didYouMean(word, choices), "; write "+setting.QuoteList(choices, "or"))
}
