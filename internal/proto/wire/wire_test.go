package wire_test

import (
	"encoding/binary"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"sbx/internal/model/plan"
	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
)

func pair(t testing.TB) (a, b *wire.Conn) {
	t.Helper()
	a, file, err := wire.Pair()
	if err == nil {
		b, err = wire.FromFile(file)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close(); b.Close() })
	return a, b
}

func TestAPlanArrivesWhole(t *testing.T) {
	sent := plan.Plan{
		Command:   plan.Command{Args: []string{"\xff\xfe not UTF-8", strings.Repeat("x", 1<<20)}},
		Mounts:    []plan.Mount{{Kind: plan.File, Data: []byte{0, 1}}},
		Authority: &plan.Authority{Key: []byte{2}},
		Bounds:    plan.Bounds{Deny: []string{"/a"}},
		Guard:     plan.Guard{Writable: []string{"/b"}},
	}
	a, b := pair(t)
	go func() { _ = a.Send(sent) }()
	var got plan.Plan
	if err := b.Receive(&got); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("the plan changed on the way: %v", err)
	}
}

func TestFilesArriveWithTheirMessageAndStrayOnesAreClosed(t *testing.T) {
	a, b := pair(t)
	reader, writer, _ := os.Pipe()
	for _, files := range [][]*os.File{{writer}, nil, {writer}} {
		if err := a.Send(len(files), files...); err != nil {
			t.Fatal(err)
		}
	}
	writer.Close()
	var count int
	for range 2 {
		files, err := b.ReceiveFiles(&count)
		if wire.CloseAll(files); err != nil || len(files) != count {
			t.Fatalf("%d files came with the message for %d: %v", len(files), count, err)
		}
	}
	if err := b.Receive(&count); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(reader); err != nil { // it would hang while a copy is open
		t.Fatal(err)
	}
}

func TestAHugeMessageIsRefusedByItsHeader(t *testing.T) {
	a, b := pair(t)
	_, _ = a.Write(binary.BigEndian.AppendUint32(nil, wire.MaxSize+1))
	if err := b.Receive(new(int)); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}

func TestASmallMessageCannotTakeMuchMemory(t *testing.T) {
	full := make([]struct{}, 1<<16)
	// Neither strings nor numbers count as entries, whatever their bytes look like.
	lookalike := strings.Repeat("\x99\xff\xff", 1<<18)
	others := []any{lookalike, []byte(lookalike), uint64(0x9999999999999999), -300, 1.1, nil}
	for lists, accepted := range map[int]bool{7: true, 9: false} {
		data, err := wire.Marshal(append(slices.Repeat([]any{full}, lists), others...))
		if err != nil {
			t.Fatal(err)
		}
		if err := wire.Unmarshal(data, new([]cbor.RawMessage)); (err == nil) != accepted {
			t.Errorf("%d full lists give %v", lists, err)
		}
		if wire.Unmarshal(data[:len(data)-2], new([]cbor.RawMessage)) == nil {
			t.Errorf("%d lists that are cut short are accepted", lists)
		}
	}
	if wire.Unmarshal([]byte{0x9f, 1, 0xff}, new([]int)) == nil {
		t.Error("a list that does not state its length is accepted")
	}
}

// FuzzControl feeds the control socket's reader any bytes. What it takes, it can say again.
func FuzzControl(f *testing.F) {
	run := &control.Run{Args: []string{"ls"}, Terminal: &control.Terminal{Modes: &control.Modes{}}}
	seed, _ := wire.Marshal(control.Request{Run: run})
	f.Add(append(binary.BigEndian.AppendUint32(nil, uint32(len(seed))), seed...))
	f.Add([]byte{0, 0, 0, 5, 0x9a, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, stream []byte) {
		a, b := pair(t)
		go func() {
			_, _ = a.Write(stream)
			_ = a.CloseWrite()
		}()
		var request, again control.Request
		if b.Receive(&request) != nil {
			return
		}
		data, err := wire.Marshal(request)
		if err != nil || wire.Unmarshal(data, &again) != nil || !reflect.DeepEqual(request, again) {
			t.Errorf("%+v comes back as %+v, %v", request, again, err)
		}
	})
}
