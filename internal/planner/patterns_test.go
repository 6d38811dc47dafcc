package planner

import (
	"testing"

	"sbx/internal/model/plan"
)

func TestAPlantedSymlinkWidensNoException(t *testing.T) {
	f := newFixture(t)
	f.write("lib/conf/key.pem", "")
	f.write("lib/public/cert.pem", "")
	f.project("demo", `filesystem {
		write  = ["~/lib"]
		hide   = ["~/lib/**/*.pem"]
		reveal = ["~/lib/public/*"]
	}`)
	f.build().wants(plan.Write, "lib/public/cert.pem").hides("lib/conf/key.pem")
	f.link("lib/public", "conf")
	if b := f.build().hides("lib/conf/key.pem"); !b.noted("left out") {
		t.Errorf("got the notes %q", b.Notes)
	}
}

func TestAPatternEntersAFolderOfAnyName(t *testing.T) {
	f := newFixture(t)
	f.write("lib/caf\xe9/key.pem", "")
	f.project("demo", `filesystem {
		read = ["~/lib"]
		hide = ["~/lib/**/*.pem"]
	}`)
	f.build().hides("lib/caf\xe9/key.pem")
}

func TestHidingTheStateInAProjectKeepsTheHomeAndTheCopies(t *testing.T) {
	f := newFixture(t)
	f.req.Places.State = f.mkdir("src/demo/.state/sbx")
	f.write("src/demo/.claude/settings.json", "")
	f.project("demo", `filesystem { hide = [".state"] }`)
	if b := f.build(); b.at(f.home).Kind != plan.Write || b.at("src/demo/.claude").Kind != plan.Write {
		t.Error(b.describe())
	}
}
