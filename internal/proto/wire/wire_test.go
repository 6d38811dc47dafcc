package wire_test

import (
	"encoding/binary"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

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
