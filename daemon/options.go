package daemon

import (
	"fmt"
	"math"
	"reflect"
	"strconv"

	"sbx/internal/backend"
	"sbx/internal/model/fail"
	"sbx/internal/proto/busapi"
)

// parseOptions reads the options of a bare Start, which are the flags of `sbxctl start`.
func parseOptions(project string, command []string, options fields) (busapi.PlanRequest, error) {
	r := busapi.PlanRequest{Project: project, Command: command, Detach: true}
	var ignored, learn bool
	chosen := backend.Systemd
	targets := map[string]any{
		"read": &r.Read, "write": &r.Write, "allow": &r.Allow, "env": &r.Env,
		"publish": (*portMaps)(&r.Publish), "host_port": &r.HostPorts, "no_snapshot": &r.NoSnapshot,
		"containers": &r.Containers, "review": &r.Review, "ask": &r.Ask, "resume": &r.Resume,
		"dir": &r.Dir, "worktree": &r.Worktree, "use": &r.Use, "timeout": (*duration)(&r.Timeout),
		"quiet": &ignored, "learn": &learn, "detach": &r.Detach, "backend": &chosen,
	}
	for name, value := range options {
		target, known := targets[name]
		if !known {
			return r, fail.New(fail.Failed, "there is no option %.40q", name).
				WithHint("the options are the flags of `sbxctl start`, in snake case")
		}
		if want := assign(target, value.Value()); want != "" {
			return r, fail.New(fail.Failed, "the option %s takes %s", name, want)
		}
	}
	if learn || !r.Detach || chosen != backend.Systemd {
		return r, fail.New(fail.Failed, "a start over D-Bus is detached, on the systemd backend, and cannot learn").
			WithHint("use `sbxctl start`")
	}
	return r, nil
}

// assign stores the value, or says what the target takes.
func assign(target, value any) (want string) {
	var ok bool
	switch to := target.(type) {
	case *bool:
		want = "a boolean"
		*to, ok = value.(bool)
	case *string:
		want = "a string that is not empty" // which would start in the project's own directory, or without review
		*to, _ = value.(string)
		ok = *to != ""
	case *[]string:
		want = "an array of strings"
		*to, ok = value.([]string)
	case *portMaps:
		want = "an array of ports, or of strings of the form [HOSTPORT:]PORT"
		*to, ok = toPortMaps(value)
	case *duration:
		want = "a string such as 90m, or a number of seconds"
		*to, ok = toDuration(value)
	case *[]uint16:
		want = "an array of ports"
		*to, ok = ports(value)
	}
	if ok {
		return ""
	}
	return want
}

// ports takes integers of any width, because client libraries encode numbers differently.
func ports(value any) (list []uint16, ok bool) {
	array := reflect.ValueOf(value)
	if array.Kind() != reflect.Slice {
		return nil, false
	}
	for _, item := range array.Seq2() {
		switch {
		case item.CanInt() && item.Int() > 0 && item.Int() <= math.MaxUint16:
			list = append(list, uint16(item.Int()))
		case item.CanUint() && item.Uint() > 0 && item.Uint() <= math.MaxUint16:
			list = append(list, uint16(item.Uint()))
		default:
			return nil, false
		}
	}
	return list, true
}

// duration holds the argument of --timeout, which the planner parses.
type duration string

func toDuration(value any) (duration, bool) {
	if number := reflect.ValueOf(value); number.CanInt() || number.CanUint() {
		return duration(fmt.Sprint(value, "s")), true
	}
	text, ok := value.(string)
	return duration(text), ok && text != ""
}

// portMaps holds the arguments of --publish, which the planner parses.
type portMaps []string

func toPortMaps(value any) (list portMaps, ok bool) {
	if texts, isText := value.([]string); isText {
		return texts, true
	}
	numbers, ok := ports(value)
	for _, number := range numbers {
		list = append(list, strconv.Itoa(int(number)))
	}
	return list, ok
}
