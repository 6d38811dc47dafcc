package daemon

import (
	_ "embed"

	"github.com/godbus/dbus/v5"

	"sbx/internal/backend"
	"sbx/internal/backend/store"
	"sbx/internal/host/account"
	"sbx/internal/model/fail"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/proto/busapi"
	"sbx/policies"
)

//go:embed io.sbx.Manager1.xml
var introspection string

// api has the methods on the bus. This file has the public interface.
type api struct {
	*middleware
	*sandboxes
	bus *busapi.Conn
}

func (a *api) export() error {
	for name, methods := range map[string]map[string]any{
		busapi.Name: {
			"Start": a.busStart, "Stop": a.busStop, "List": a.busList, "Get": a.busGet,
			"Allow": a.busAllow, "Questions": a.busQuestions, "Answer": a.busAnswer, "Changes": a.busChanges,
		},
		busapi.Private: {
			"StartPlan": a.busStartPlan, "Records": a.busRecords, "Record": a.busRecord, "Log": a.busLog,
			"SetSecret": a.busSetSecret, "RemoveSecret": a.busRemoveSecret, "Secrets": a.busSecrets,
			"RenewSecret": a.busRenewSecret, "Forget": a.busForget, "Plan": a.busPlan, "UpdatePlan": a.busUpdatePlan,
			"Status": a.busStatus, "Verified": a.busVerified,
			"SetManaged": a.busSetManaged, "RemoveManaged": a.busRemoveManaged,
			"SecretsOf": a.busSecretsOf, "RemoveSecretOf": a.busRemoveSecretOf,
		},
		"org.freedesktop.DBus.Introspectable": {
			"Introspect": func() (string, *dbus.Error) { return introspection, nil },
		},
	} {
		if err := a.bus.ExportMethodTable(methods, busapi.Path, name); err != nil {
			return err
		}
	}
	return nil
}

// visible lists the users whose sandboxes the caller may see.
func (a *api) visible(c *caller) []uint32 {
	users := a.store.Users()
	if len(users) > 1 || (len(users) == 1 && users[0] != c.uid) {
		if allowed, _ := c.may(actionOthers, false); allowed {
			return users
		}
	}
	return []uint32{c.uid}
}

// find gives the same answer for another user's sandbox as for none, unless polkit lets the caller manage it.
func (a *api) find(c *caller, id string, interactive bool) (record.Record, error) {
	if r, err := a.store.Get([]uint32{c.uid}, id); !fail.Is(err, fail.NotFound) {
		return r, err
	}
	r, err := a.store.Get(a.store.Users(), id)
	if err == nil {
		if allowed, _ := c.may(actionOthers, interactive); allowed {
			return r, nil
		}
	}
	return record.Record{}, store.NoSandbox(id)
}

// authorizedStart authorizes the caller and then calls start. It writes any refusal to the journal, with the
// name of the project as it is by then.
func authorizedStart(c *caller, project *string, start func(account.User) error) error {
	user, err := c.authorize()
	if err == nil {
		err = start(user)
	}
	if err != nil {
		if user.Name == "" {
			user, _ = account.ByID(c.uid)
		}
		name := text.Line((*project)[:min(len(*project), 255)])
		refused := record.Record{Project: name, User: user.Name, UID: c.uid, Backend: backend.Systemd}
		store.AuditRefusal(refused, err.Error())
	}
	return err
}

func (a *api) busStart(
	sender dbus.Sender, message dbus.Message, project string, command []string, options fields,
) (id string, reply *dbus.Error) {
	received, release, err := a.bus.Descriptors(&message)
	defer release()
	reply = a.public(sender, func(c *caller) error {
		return authorizedStart(c, &project, func(user account.User) error {
			if err == nil {
				c.streams, err = takeStreams(options, received)
			}
			if err != nil {
				return err
			}
			request, err := parseOptions(project, command, options)
			if err != nil {
				return err
			}
			p, err := a.planAs(c, user, request)
			if err != nil {
				return err
			}
			id = p.ID
			if err = a.start(c, user, p); err != nil {
				a.abandonAs(c, user, p)
			}
			return err
		})
	})
	return id, reply
}

func (a *api) busStop(sender dbus.Sender, message dbus.Message, id string) *dbus.Error {
	return a.public(sender, func(c *caller) error {
		r, err := a.find(c, id, message.Flags&dbus.FlagAllowInteractiveAuthorization != 0)
		if err != nil {
			return err
		}
		c.endTurn()
		return a.stop(r)
	})
}

func (a *api) busList(sender dbus.Sender) (list []fields, reply *dbus.Error) {
	reply = a.public(sender, func(c *caller) error {
		records, err := a.store.Find(a.visible(c), false)
		a.store.Measure(records, policies.CurrentDigest())
		for _, r := range records {
			list = append(list, recordFields(r))
		}
		return err
	})
	return list, reply
}

func (a *api) measured(c *caller, id string) (record.Record, error) {
	r, err := a.find(c, id, false)
	records := []record.Record{r}
	if err == nil {
		a.store.Measure(records, policies.CurrentDigest())
	}
	return records[0], err
}

func (a *api) busGet(sender dbus.Sender, id string) (found fields, reply *dbus.Error) {
	reply = a.public(sender, func(c *caller) error {
		r, err := a.measured(c, id)
		found = recordFields(r)
		return err
	})
	return found, reply
}
