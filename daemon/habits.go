package daemon

import (
	"sync"

	"sbx/internal/model/record"
)

const maxHabits = 4096

// habits remembers which programs used the network on their last run. Their
// gateway starts beside the sandbox. Any other's waits for the first packet,
// since a second unit slows a command that has no use for it.
type habits struct {
	mutex  sync.Mutex
	online map[habit]bool
}

type habit struct {
	uid              uint32
	project, program string
}

func habitOf(r record.Record) habit { return habit{r.UID, r.ProjectKey, r.Program()} }

func (h *habits) expectsGateway(r record.Record) bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.online[habitOf(r)]
}

func (h *habits) learn(r record.Record, usedNetwork bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.online == nil || len(h.online) >= maxHabits {
		h.online = map[habit]bool{}
	}
	if usedNetwork {
		h.online[habitOf(r)] = true
	} else {
		delete(h.online, habitOf(r))
	}
}
