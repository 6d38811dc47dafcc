package learn

import (
	"slices"

	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
)

// Preset is one that only adds hosts, variables and paths to read.
type Preset struct {
	Name  string
	Hosts []string
	// Read holds absolute paths.
	Read []string
}

// usePresets replaces entries by presets, the one that covers most first. One entry
// alone names a preset only if no other has it too: github.com does not mean Rust.
func (l *Lines) usePresets(presets []Preset) {
	for {
		best, most := Preset{}, 0
		for _, preset := range presets {
			if covered := l.without(preset).saves(*l); covered > most && (covered > 1 || l.alone(preset, presets)) {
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

// alone reports whether no other preset covers what this one does.
func (l Lines) alone(preset Preset, all []Preset) bool {
	return !slices.ContainsFunc(all, func(other Preset) bool {
		rest := l.without(other)
		return other.Name != preset.Name && rest.without(preset).saves(rest) == 0
	})
}

func (l Lines) saves(before Lines) int { return len(before.each()) - len(l.each()) }

// without drops the entries that the preset brings.
func (l Lines) without(preset Preset) Lines {
	l.Read = slices.DeleteFunc(slices.Clone(l.Read), func(path string) bool { return plan.UnderAny(path, preset.Read) })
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
