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

// tidyWorktrees follows the end of a run, whose supervisor cannot remove a worktree under --review.
func (a *app) tidyWorktrees(key string, review bool) {
	places, err := a.places()
	if err != nil || !review {
		return
	}
	for _, note := range worktree.Tidy(layer.StoreOf(places, key)) {
		a.note("%s", note)
	}
}
