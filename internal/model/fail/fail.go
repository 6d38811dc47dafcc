// Package fail is the error that a user reads: a cause, and a hint at what to do.
// It knows nothing of terminals or of the bus.
package fail

import (
	"errors"
	"fmt"
)

// Kind sorts failures for programs. The names are those of the D-Bus errors.
type Kind string

// The kinds of failure.
const (
	Failed        Kind = "Failed"
	NotFound      Kind = "NotFound"
	InvalidPolicy Kind = "InvalidPolicy"
	Denied        Kind = "Denied"
)

// Error is plain data, so that it can cross a socket. Wrapping it with %w keeps its kind and hint.
type Error struct {
	Kind Kind
	// Cause may go on in further lines, each indented by two spaces.
	Cause string
	Hint  string
}

func (e *Error) Error() string { return e.Cause }

// New returns a failure of the given kind.
func New(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Cause: fmt.Sprintf(format, args...)}
}

// WithHint says what to type or change.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// From flattens any error: the whole message, with the kind and hint of the first Error in it.
func From(err error) *Error {
	if err == nil {
		return nil
	}
	flat := &Error{Kind: Failed, Cause: err.Error()}
	if inner, ok := errors.AsType[*Error](err); ok {
		flat.Kind, flat.Hint = inner.Kind, inner.Hint
	}
	return flat
}

// Is reports whether err is a failure of the given kind.
func Is(err error, kind Kind) bool {
	return err != nil && From(err).Kind == kind
}
