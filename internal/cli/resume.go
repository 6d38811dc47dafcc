package cli

import (
	"errors"

	"sbx/internal/planner"
)

// resume makes a request continue in the layer of SANDBOX, unless that is empty.
func (a *app) resume(_ *planner.Request, arg string) error {
	if arg == "" {
		return nil
	}
	return errors.ErrUnsupported
}
