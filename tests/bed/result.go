package bed

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// Result is the output and exit status of a command. Its assertions can be chained.
// One that fails stops the test and prints all of the output.
type Result struct {
	Stdout, Stderr string
	// Status is 128+N after signal N.
	Status int

	t    testing.TB
	args []string
}

func (r Result) String() string {
	return fmt.Sprintf("command: %q\nstatus: %d\nstdout:\n%s\nstderr:\n%s", r.args, r.Status, r.Stdout, r.Stderr)
}

func (r Result) want(ok bool, format string, args ...any) Result {
	r.t.Helper()
	if !ok {
		r.t.Fatalf("want %s\n%s", fmt.Sprintf(format, args...), r)
	}
	return r
}

// Out returns standard output without leading and trailing space.
func (r Result) Out() string { return strings.TrimSpace(r.Stdout) }

// OK asserts exit status 0.
func (r Result) OK() Result {
	r.t.Helper()
	return r.Exits(0)
}

// Exits asserts this exit status.
func (r Result) Exits(status int) Result {
	r.t.Helper()
	return r.want(r.Status == status, "status %d", status)
}

// Fails asserts that the command ran and failed.
// Statuses 125 to 127 do not count, since a probe that never ran proves nothing.
func (r Result) Fails() Result {
	r.t.Helper()
	return r.want(r.Status != 0 && (r.Status < 125 || r.Status > 127), "the command to run and fail")
}

// Prints asserts exactly this standard output, ignoring leading and trailing space.
func (r Result) Prints(text string) Result {
	r.t.Helper()
	return r.want(r.Out() == strings.TrimSpace(text), "output %q", text)
}

// Has asserts that each text is in standard output or standard error.
func (r Result) Has(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		r.want(r.wrote(text), "%q in the output", text)
	}
	return r
}

// Lacks asserts that none of the texts is in standard output or standard error.
func (r Result) Lacks(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		r.want(!r.wrote(text), "no %q in the output", text)
	}
	return r
}

func (r Result) wrote(text string) bool {
	return strings.Contains(r.Stdout, text) || strings.Contains(r.Stderr, text)
}

// JSON decodes standard output.
func (r Result) JSON(into any) Result {
	r.t.Helper()
	err := json.Unmarshal([]byte(r.Stdout), into)
	return r.want(err == nil, "JSON: %v", err)
}
