package daemon

import (
	"reflect"
	"testing"

	"sbx/internal/proto/busapi"
)

func TestOptionsBecomeARequest(t *testing.T) {
	got, err := parseOptions("demo", []string{"true"}, toFields(map[string]any{
		"read": []string{"/srv"}, "review": true, "publish": []int64{80}, "host_port": []uint16{5432}, "quiet": true,
		"no_snapshot": true, "containers": true,
	}))
	want := busapi.PlanRequest{
		Project: "demo", Command: []string{"true"}, Detach: true, NoSnapshot: true, Containers: true,
		Read: []string{"/srv"}, Review: true, Publish: []string{"80"}, HostPorts: []uint16{5432},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestWrongOptionsAreRefused(t *testing.T) {
	for _, options := range []map[string]any{
		{"reed": []string{"/srv"}}, {"read": "/srv"}, {"review": "yes"},
		{"publish": []int32{0}}, {"publish": []int32{-1}}, {"publish": []uint32{65536}}, {"publish": "80"},
		{"learn": true}, {"detach": false}, {"backend": "rootless"},
		{"worktree": ""}, {"dir": ""}, {"resume": ""},
	} {
		if _, err := parseOptions("demo", nil, toFields(options)); err == nil {
			t.Errorf("%v was accepted", options)
		}
	}
}
