package cli

import (
	"bytes"
	"fmt"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/record"
	"sbx/internal/proto/control"
	"sbx/internal/workspace/review"
)

// maxOfferLines is the longest patch that an offer shows without being asked.
const maxOfferLines = 40

// offerHeld shows the changes that a run has left held, and applies them if the user presses y. The caller has checked
// that a person started the command. A failure is only reported, since the exit status is the command's.
func (a *app) offerHeld(id string, exit *control.Exit) {
	// After any signal but that of Ctrl-C, somebody wanted sbxctl gone.
	signalled := exit.Status > 128 && exit.Status <= 128+int(unix.SIGSYS) && exit.Status != 128+int(unix.SIGINT)
	if len(exit.Held) == 0 || exit.Reason != control.ReasonExit || signalled || !inForeground() {
		return
	}
	_, r, found := a.sandboxByID(id)
	if !found || r.Review {
		return
	}
	if err := a.offer(r, exit.Held); err != nil {
		a.report(fail.From(err))
	}
}

func (a *app) offer(r record.Record, held []string) error {
	places, err := a.places()
	if err != nil {
		return err
	}
	offer, err := review.NewOffer(places, r, held)
	if err != nil {
		return err
	}
	defer offer.Close()
	if len(offer.Items) == 0 {
		return nil
	}
	accepted, err := a.askToApply(offer, r.ID)
	if err != nil || !accepted {
		return err
	}
	done, err := offer.Accept()
	defer a.noteTakeBack(r, done)
	if err != nil {
		return err
	}
	a.note("applied %s", done.Changes())
	a.noteProtected("other changes are still held: %s", offer.Held, r.ID, done.Protected)
	return nil
}

func (a *app) askToApply(offer *review.Offer, id string) (bool, error) {
	const question = "Apply these changes?"
	var patch bytes.Buffer
	if err := offer.WritePatch(&patch, a.display()); err != nil {
		return false, err
	}
	fmt.Fprintln(a.stderr, plainText)
	if bytes.Count(patch.Bytes(), []byte("\n")) > maxOfferLines || patch.Len() > maxOfferLines*200 {
		if err := offer.WriteStat(a.stderr); err != nil {
			return false, err
		}
		a.hint("press d to read them now, or run `sbxctl diff %s` later", id)
		if key := a.askKey(question + " [y/N/d]"); key != 'd' {
			return key == 'y', nil
		}
	}
	if _, err := patch.WriteTo(a.stderr); err != nil {
		return false, err
	}
	return a.askKey(question+" [y/N]") == 'y', nil
}
