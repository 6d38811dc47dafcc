package policies

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
)

// maxProblems bounds what one file reports: past it, the file is no policy at all.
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
	switch {
	case len(r.problems) < maxProblems:
		r.problems = append(r.problems, Problem{plan.Origin{File: r.file, Line: line}, fmt.Sprintf(format, args...)})
	case len(r.problems) == maxProblems:
		r.problems = append(r.problems, Problem{plan.Origin{File: r.file, Line: line}, "there are more errors from here on"})
	}
}

// InOrder sorts problems by place, and drops those that were found twice.
func InOrder(problems []Problem) []Problem {
	sorted := slices.Clone(problems)
	slices.SortFunc(sorted, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(sorted)
}

// Problems is the error of a policy that is not valid. It wraps a fail.Error.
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
	return &Problems{problems, fail.New(fail.InvalidPolicy, "%s", cause.String()).WithHint("mend that, then run `sbxctl check`")}
}

func invalidPolicy(problems ...Problem) error { return invalid("the policy is not valid", problems) }

// didYouMean returns the end of a message: the choice that is nearest to a wrong word, if any is near.
func didYouMean(word string, choices []string) string {
	const longest = 128
	if len(word) > longest {
		return ""
	}
	best, distance := "", min(len(word)/3+1, 3)+1
	for _, choice := range choices {
		if d := levenshtein.Distance(strings.ToLower(word), strings.ToLower(choice), nil); d < distance {
			best, distance = choice, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// suggest is didYouMean, but lists the choices if none is near.
func suggest(word string, choices []string) string {
	return cmp.Or(didYouMean(word, choices), "; write "+inWords(choices, "or"))
}

// inWords quotes and joins a list for a sentence, and cuts a long one short.
func inWords(list []string, conjunction string) string {
	const most = 12
	if len(list) == 0 {
		return "none"
	}
	var words []string
	for _, item := range list[:min(len(list), most)] {
		words = append(words, fmt.Sprintf("%q", item))
	}
	if len(list) > most {
		words = append(words, fmt.Sprintf("%d more", len(list)-most))
	}
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}

func oneLine(message string) string { return strings.ReplaceAll(message, "\n  ", "; ") }
