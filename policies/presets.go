package policies

import "iter"

// Preset is what using one preset adds, with the presets that it uses in turn.
type Preset struct {
	Name string
	Settings
}

// Presets lists the presets that can be used, sorted by name. Their paths are expanded
// for the project, and what is above a ceiling is left out.
func (c *Catalog) Presets(project Project) (presets []Preset) {
	for _, name := range c.names(blockPreset) {
		m, err := c.newMerger(project)
		if err != nil {
			return nil
		}
		m.apply(m.resolve(Text{Value: name}))
		if len(m.problems) == 0 {
			m.policy.deduplicate()
			presets = append(presets, Preset{name, m.policy.Settings})
		}
	}
	return presets
}

// DetectPatterns yields the name of each preset, in order, with the patterns that make `sbxctl init` choose it.
// A preset without patterns inherits those of the built-in preset of the same name.
func (c *Catalog) DetectPatterns() iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for _, preset := range c.all(blockPreset) {
			patterns := preset.detect
			if len(patterns) == 0 {
				for _, def := range builtin(preset.name).definitions {
					patterns = def.detect
				}
			}
			if !yield(preset.name, Values(patterns)) {
				return
			}
		}
	}
}
