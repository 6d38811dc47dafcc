package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"sbx/internal/model/fail"
	"sbx/internal/proto/busapi"
	"sbx/internal/proto/wire"
)

func init() { commands = append(commands, (*app).planCommand) }

// planCommand is how sbxd plans a bare D-Bus Start as the caller.
func (a *app) planCommand() *cobra.Command {
	return &cobra.Command{Use: busapi.PlanCommand, Hidden: true, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		var wanted busapi.PlanRequest
		input, err := io.ReadAll(io.LimitReader(os.Stdin, wire.MaxSize))
		if err != nil {
			return err
		}
		if err := wire.Unmarshal(input, &wanted); err != nil {
			return err
		}
		result, err := a.plan(wanted, a.bus())
		reply := busapi.PlanReply{Failure: fail.From(err)}
		if err == nil {
			reply.Plan = result.Plan
		}
		output, err := wire.Marshal(reply)
		if err == nil {
			_, err = a.stdout.Write(output)
		}
		return err
	}}
}
