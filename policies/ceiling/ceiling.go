// Package ceiling checks what a sandbox asks for against the administrator's ceilings.
//
// sbxd runs Set.Enforce as root on plans that any user may have forged. Package policies runs the same checks, through
// Checker, while it merges a user's policy. This package knows no HCL, and Enforce reads no file of a user's.
package ceiling

import (
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
)

// Ceiling is a ceiling block. Select prepares it for checking.
type Ceiling struct {
	Name     string
	Origin   plan.Origin
	Audience Audience
	Message  setting.Text
	// ReportOnly is set by enforce = false.
	ReportOnly bool

	Backends            Bound[string]
	Nested, Snapshot    setting.Value[bool]
	Containers          setting.Value[bool]
	Within              Bound[string]
	Deny, Hide, Protect []setting.Text
	Modes               Bound[plan.Mode]
	Allow               Bound[string]
	DenyHosts           []setting.Text
	HostPorts           Bound[uint16]
	HostSockets         Bound[string]
	HTTP                []plan.HTTPRule
	Git                 []plan.GitRule
	Pass                Bound[string]
	Deliveries          Bound[plan.Delivery]
	Limits              setting.Limits

	// Select fills in the rest.
	uid uint32
	// projects is where sbx keeps the state of the subject's projects by default.
	projects        string
	allowed, denied ruleIndex
}

// Bound lists the permitted values of a setting. A bound that is not set permits every value.
type Bound[T comparable] struct {
	setting.Source
	Values []setting.Value[T]
}

// Permits reports whether the value is within the bound.
func (b Bound[T]) Permits(value T) bool { return !b.IsSet() || b.contains(value) }

func (b Bound[T]) contains(value T) bool {
	return slices.ContainsFunc(b.Values, func(v setting.Value[T]) bool { return v.Value == value })
}

// exceeded describes a value that the bound does not permit.
func (b Bound[T]) exceeded(hint string) *violation {
	return &violation{b.Origin, "allows " + setting.QuoteList(setting.Values(b.Values), "and"), hint}
}

// Set holds the ceilings that apply to one user. A value must be within all of them.
type Set struct{ ceilings []*Ceiling }

// enforced returns the ceilings that refuse, as opposed to those that only report.
func (s Set) enforced() []*Ceiling {
	return slices.DeleteFunc(slices.Clone(s.ceilings), func(c *Ceiling) bool { return c.ReportOnly })
}

// Denied lists the paths that must not be visible in any sandbox.
func (s Set) Denied() (paths []string) {
	for _, c := range s.enforced() {
		paths = append(paths, setting.Values(c.Deny)...)
	}
	return paths
}

// Patterns lists the hide and protect patterns that no reveal or unprotect can undo.
func (s Set) Patterns() (hide, protect []setting.Text) {
	for _, c := range s.enforced() {
		hide = append(hide, c.Hide...)
		protect = append(protect, c.Protect...)
	}
	return hide, protect
}
