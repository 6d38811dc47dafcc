package sandbox

import (
	"fmt"

	"sbx/internal/proto/control"
	"sbx/internal/proto/launch"
)

// reportEntry has the supervisor log an exec or an attach before it happens, so that no client can leave that out.
func (s *sandbox) reportEntry(request *control.Request, uid uint32) {
	entered := &launch.Entered{UID: uid}
	switch run := request.Run; {
	case run != nil && !run.Main && len(run.Args) > 0:
		entered.Program = fmt.Sprintf("%.256s", run.Args[0])
	case run != nil && !run.Main:
	case run == nil && request.Attach != nil:
		entered.Attach = true
	default:
		return
	}
	_ = s.onMain(func() error { return s.supervisor.Send(launch.Report{Entered: entered}) })
}
