package planner

import (
	"fmt"

	"sbx/internal/host/containers"
	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
)

const fromContainers = "containers"

// addEngine gives a sandbox with containers what the engine needs: its program, its store and a network device.
func (b *builder) addEngine() error {
	if !b.plan.Containers {
		return nil
	}
	if !b.req.DryRun {
		missing := containers.Missing(b.req.Backend)
		if len(missing) > 0 {
			return missing[0]
		}
	}
	program, err := paths.Program("sbx-engine")
	if err != nil {
		return err
	}
	store, err := b.engineStore()
	if err != nil {
		return fmt.Errorf("cannot make the folder for the project's containers: %w", err)
	}
	origin := plan.Origin{File: fromContainers}
	b.add(plan.Mount{Kind: plan.Write, Target: plan.EngineStore, Source: store, Origin: origin})
	b.add(plan.Mount{Kind: plan.Device, Target: plan.TunDevice, Source: plan.TunDevice, Origin: origin})
	if real := b.host.find(program).real; b.visible(real) {
		b.addLink(plan.EngineProgram, real, origin)
	} else {
		b.add(plan.Mount{Kind: plan.Read, Target: plan.EngineProgram, Source: real, Origin: origin})
	}
	if b.plan.Review {
		b.note("--review does not hold changes to containers' volumes")
	}
	b.env["DOCKER_HOST"] = "unix://" + plan.EngineSocket
	return nil
}
