package sandbox

import (
	"os"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
	"sbx/internal/sandbox/rootfs"
)

// MountLayers is the life of the process that mounts a plan's overlays, in a user namespace of its own. It sends
// them to the supervisor as detached mounts. rootfs.NewOverlay says why PID 1 cannot do this.
func MountLayers(supervisor *wire.Conn) error {
	var overlays []plan.Mount
	if err := supervisor.Receive(&overlays); err != nil {
		return err
	}
	var layers []*os.File
	for _, m := range overlays {
		layer, err := rootfs.NewOverlay(m)
		if err != nil {
			return supervisor.Send(launch.Result{Failure: fail.From(err)})
		}
		layers = append(layers, layer)
	}
	return supervisor.Send(launch.Result{}, layers...)
}
