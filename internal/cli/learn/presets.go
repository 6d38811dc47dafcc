package learn

import (
	"slices"

	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
)

// Preset is a preset that adds only hosts, variables and readable paths.
type Preset struct {
	Name  string
	Hosts []string
	// Read holds absolute paths.
	Read []string
}

// usePresets replaces entries by presets, starting with the preset that covers the most. A single
// entry selects a preset only if no other preset has it too: github.com does not imply Rust.
func (l *Lines) usePresets(presets []Preset) {
	for {
		var best Preset
		most := 0
		for _, preset := range presets {
			covered := l.coveredBy(preset)
			if covered > most && (covered > 1 || l.onlyCoveredBy(preset, presets)) {
				best, most = preset, covered
			}
		}
		if most == 0 {
			return
		}
		*l = l.without(best)
		l.Use = append(l.Use, best.Name)
	}
}

// onlyCoveredBy reports whether no other preset covers the entries that this one does.
func (l Lines) onlyCoveredBy(preset Preset, all []Preset) bool {
	return !slices.ContainsFunc(all, func(other Preset) bool {
		return other.Name != preset.Name && l.without(other).coveredBy(preset) == 0
	})
}

// coveredBy counts the entries that the preset makes unnecessary.
func (l Lines) coveredBy(preset Preset) int { return len(l.each()) - len(l.without(preset).each()) }

// without drops the entries that the preset covers.
func (l Lines) without(preset Preset) Lines {
	l.Read = slices.DeleteFunc(slices.Clone(l.Read), func(path string) bool {
		return plan.UnderAny(path, preset.Read)
	})
	l.Allow = slices.DeleteFunc(slices.Clone(l.Allow), func(host string) bool {
		return slices.ContainsFunc(preset.Hosts, func(rule string) bool { return covers(rule, host) })
	})
	return l
}

func covers(rule, host string) bool {
	wide, wideErr := hostrule.Parse(rule)
	wanted, err := hostrule.Parse(host)
	return wideErr == nil && err == nil && wide.Name != "*" && wide.Allows(wanted)
}
