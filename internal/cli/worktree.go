package cli

import (
	"sbx/internal/model/plan"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/worktree"
)

// abandonAfter takes back what a start did for its worktree, if the start has failed since it was planned.
func abandonAfter(err *error, p *plan.Plan) {
	if *err != nil {
		abandon(p)
	}
}

func abandon(p *plan.Plan) { worktree.Abandon(layer.Store(p.Guard.Found.Store), p.ID, p.Worktree) }

// tidyWorktrees follows the end of a run, and removes what its supervisor could not.
func (a *app) tidyWorktrees(key string) (notes []string) {
	places, err := a.places()
	if err != nil {
		return nil
	}
	return worktree.Tidy(layer.StoreOf(places, key))
}
