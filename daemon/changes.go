package daemon

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/godbus/dbus/v5"

	"sbx/internal/proto/busapi"
)

// busChanges has the planner read the snapshots, which are the user's files.
func (a *api) busChanges(sender dbus.Sender, id string) (list string, reply *dbus.Error) {
	reply = a.public(sender, func(c *caller) error {
		r, err := a.store.Get([]uint32{c.uid}, id)
		if err != nil {
			return err
		}
		user, err := c.authorize()
		if err != nil {
			return err
		}
		answer, err := a.askPlanner(c, user, busapi.PlannerJob{Changes: &r})
		switch {
		case err != nil:
			return fmt.Errorf("cannot list the changes: %w", err)
		case answer.Failure != nil:
			return answer.Failure
		case !utf8.ValidString(answer.Changes) || strings.Contains(answer.Changes, "\x00"):
			// The user controls the reply, and the bus disconnects a peer that sends such a string.
			return errors.New("cannot list the changes: the planner's reply is not text")
		}
		list = answer.Changes
		return nil
	})
	return list, reply
}
