package daemon

import (
	"os"

	"github.com/godbus/dbus/v5"

	"sbx/internal/model/fail"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
)

// null stands in for a stream that a job's caller leaves out.
var null, _ = os.OpenFile(os.DevNull, os.O_RDWR, 0)

// takeStreams removes the options stdin, stdout and stderr. If there was any, it returns a descriptor for each of the
// three. received holds those that came with the call, and an option can name no other.
func takeStreams(options fields, received []int) ([]int, error) {
	var streams []int
	for i, name := range [launch.Streams]string{"stdin", "stdout", "stderr"} {
		value, given := options[name]
		if !given {
			continue
		}
		delete(options, name)
		index, isDescriptor := value.Value().(dbus.UnixFDIndex)
		if !isDescriptor || uint64(index) >= uint64(len(received)) {
			return nil, fail.New(fail.Failed, "the option %s takes a descriptor", name).
				WithHint("its type is h, and the connection must be able to pass descriptors")
		}
		for len(streams) < launch.Streams {
			streams = append(streams, wire.Descriptor(null))
		}
		streams[i] = received[index]
	}
	return streams, nil
}
