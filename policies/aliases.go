package policies

import (
	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
	"sbx/policies/ceiling"
)

// These are defined in the packages setting and ceiling, which cannot import this one. They are repeated here so that
// code that uses a Policy needs only one import.
type (
	Layer        = setting.Layer
	Source       = setting.Source
	Value[T any] = setting.Value[T]
	Text         = setting.Text
	Entry        = setting.Entry
	Limits       = setting.Limits
	Subject      = ceiling.Subject
	Excess       = ceiling.Excess
	Refusal      = ceiling.Refusal
	Ceiling      = ceiling.Description
)

// The layers, in the order in which they are merged.
const (
	LayerBuiltin  = setting.LayerBuiltin
	LayerDefaults = setting.LayerDefaults
	LayerPreset   = setting.LayerPreset
	LayerAgent    = setting.LayerAgent
	LayerRepo     = setting.LayerRepo
	LayerProject  = setting.LayerProject
	LayerFlag     = setting.LayerFlag
)

// LayerCeiling marks a value that a ceiling has filled in.
const LayerCeiling = setting.LayerCeiling

// Values returns the values of a list without their sources.
func Values[T any](list []Value[T]) []T { return setting.Values(list) }

// Rules converts a list of hosts to the rules of a plan.
func Rules(hosts []Text) []plan.Rule { return setting.Rules(hosts) }

// MatchesName matches a variable's name against an env.pass pattern.
func MatchesName(pattern, name string) bool { return setting.MatchesName(pattern, name) }

// EscapePattern returns a pattern that matches only this path.
func EscapePattern(path string) string { return setting.EscapePattern(path) }

// CheckSocket refuses a socket that gives control of the host.
func CheckSocket(socket string) error { return ceiling.CheckSocket(socket) }
