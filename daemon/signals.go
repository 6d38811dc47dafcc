package daemon

import (
	"log"
	"strings"

	"github.com/godbus/dbus/v5"

	"sbx/internal/proto/busapi"
)

// signaller sends each signal to the connections of the sandbox's user and of
// root, one by one. A broadcast would tell every user the others' projects.
type signaller struct {
	bus   *dbus.Conn
	queue chan signalFor
	// users holds the uid behind each unique name. The bus never reuses one.
	users map[string]uint32
}

type signalFor struct {
	uid    uint32
	member string
	body   []any
}

func newSignaller(bus *dbus.Conn) *signaller {
	return &signaller{bus: bus, queue: make(chan signalFor, 1024)}
}

// begin is called once sbxd owns its bus name, by which clients recognize its signals.
func (s *signaller) begin() { go s.run() }

func (s *signaller) emit(uid uint32, member string, body ...any) {
	s.queue <- signalFor{uid, member, body}
}

func (s *signaller) run() {
	for first := range s.queue {
		// The signals that are queued by now all happened before the refresh, so one refresh serves them all.
		batch := []signalFor{first}
		for range len(s.queue) {
			batch = append(batch, <-s.queue)
		}
		s.refresh()
		for _, signal := range batch {
			for name, uid := range s.users {
				if uid == signal.uid || uid == 0 {
					s.send(name, signal)
				}
			}
		}
	}
}

func (s *signaller) refresh() {
	var names []string
	if err := toBus.call(s.bus.BusObject(), "org.freedesktop.DBus.ListNames").Store(&names); err != nil {
		log.Printf("cannot list the bus: %v", err)
		return
	}
	users := map[string]uint32{}
	for _, name := range names {
		if !strings.HasPrefix(name, ":") || name == s.bus.Names()[0] {
			continue
		}
		uid, known := s.users[name]
		if !known {
			call := toBus.call(s.bus.BusObject(), "org.freedesktop.DBus.GetConnectionUnixUser", name)
			if err := call.Store(&uid); err != nil {
				continue // it has disconnected
			}
		}
		users[name] = uid
	}
	s.users = users
}

func (s *signaller) send(to string, signal signalFor) {
	s.bus.Send(&dbus.Message{
		Type: dbus.TypeSignal, Flags: dbus.FlagNoReplyExpected | dbus.FlagNoAutoStart, Body: signal.body,
		Headers: map[dbus.HeaderField]dbus.Variant{
			dbus.FieldPath:        dbus.MakeVariant(dbus.ObjectPath(busapi.Path)),
			dbus.FieldInterface:   dbus.MakeVariant(busapi.Name),
			dbus.FieldMember:      dbus.MakeVariant(signal.member),
			dbus.FieldDestination: dbus.MakeVariant(to),
			dbus.FieldSignature:   dbus.MakeVariant(dbus.SignatureOf(signal.body...)),
		},
	}, nil)
}
