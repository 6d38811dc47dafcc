package supervisor

import (
	"strconv"

	"sbx/internal/host/audit"
	"sbx/internal/proto/launch"
)

// logEntry logs an exec or an attach.
func (s *supervisor) logEntry(e launch.Entered) {
	fields := s.audit.With("CALLER_UID", strconv.FormatUint(uint64(e.UID), 10))
	s.flags.logging.Go(func() {
		if e.Attach {
			audit.Attach(fields)
		} else {
			audit.Exec(fields, e.Program)
		}
	})
}
