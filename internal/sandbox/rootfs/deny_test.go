package rootfs

import (
	"reflect"
	"testing"

	"sbx/internal/model/plan"
)

func TestATreeThatHoldsADeniedPathIsNeverMountedWhileTheSandboxRuns(t *testing.T) {
	for _, target := range []string{"/tmp/x", "/srv"} {
		other := plan.Mount{Kind: plan.Read, Source: "/opt/a/b/c", Target: "/opt/a/b/c", Keep: true}
		mounts := []plan.Mount{{Kind: plan.Read, Source: "/srv", Target: target, Keep: true}, other}
		got, err := applyDeny(mounts, []string{"/srv/hr"})
		want := []plan.Mount{
			{Kind: plan.Mask, Target: target, Keep: true},
			{Kind: plan.Read, Source: "/srv", Target: target},
			{Kind: plan.Mask, Target: target + "/hr", Keep: true},
			other,
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v and %v, want %+v", got, err, want)
		}
	}
}
