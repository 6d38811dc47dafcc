package review

import (
	"slices"
	"sync"

	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/guard"
	"sbx/internal/workspace/layer"
)

// Search is the look through a project for what to hide and protect.
type Search struct {
	store   layer.Store
	scanner *guard.Scanner
	scan    guard.Scan
	// guessed says that scan is that of the last start.
	guessed bool
	err     error
	done    sync.WaitGroup
	// overlay is the layer that Prepare made, if any.
	overlay *layer.Overlay
}

// Begin searches while the caller works out the plan, in the hope that the patterns are those of the last start.
// With mayGuess it leaves the search of a large project to Confirm, and takes it to find what the last one did.
func Begin(project plan.Project, places paths.User, mayGuess bool) *Search {
	s := &Search{}
	s.done.Go(func() {
		s.store = storeOf(places, project.Key)
		s.scanner = guard.NewScanner(s.store, project.Dir)
		if s.scan, s.guessed = s.scanner.Guess(); !s.guessed || !mayGuess {
			s.search()
		}
	})
	return s
}

func (s *Search) search() {
	s.scan, s.err = s.scanner.Scan()
	s.guessed = false
}

// Prepare adds the mounts that hide secrets and hold changes. With dryRun it creates nothing.
func (s *Search) Prepare(p *plan.Plan, dryRun bool) (notes []string, err error) {
	s.done.Wait()
	rules := guard.NewRules(p.Project.Dir, p.Guard)
	b := &preparation{plan: p, rules: rules, found: &rules.Found, store: s.store, dryRun: dryRun, given: slices.Clone(p.Mounts), standing: map[string]bool{}}
	if err := b.begin(); err != nil {
		return nil, err
	}
	if recovered := len(b.notes) > 0; !s.scanner.Follow(rules) || recovered {
		s.search()
	}
	if s.err != nil {
		return nil, s.err
	}
	if !dryRun {
		s.scanner.Save()
	}
	b.guessed = s.guessed
	if err := b.cover(s.scan); err != nil {
		return nil, err
	}
	s.overlay, b.plan.Guard.Found = b.overlay, *b.found
	plan.SortMounts(p.Mounts)
	return b.notes, nil
}

// Confirm makes the search that Prepare guessed at. Nothing may run under the plan unless it returns nil.
func (s *Search) Confirm() error {
	if !s.guessed {
		return nil
	}
	guess := s.scan
	s.search()
	s.scanner.Save()
	if s.err == nil && slices.Equal(s.scan.Matches, guess.Matches) && slices.Equal(s.scan.Closed, guess.Closed) {
		return nil
	}
	if s.overlay != nil {
		_ = s.overlay.Discard() // or a later start does, as for any start that failed
	}
	return plan.ErrStale
}
