// Package probe tries one thing and says what the kernel answered. It is a hidden
// command of sbxctl, which verify and doctor run inside a sandbox and outside it.
// It knows nothing of what should have happened.
package probe

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Command is the name of the hidden command.
const Command = "__probe"

// Action is what a probe tries. Each takes one argument.
type Action string

// The actions.
const (
	Wait      Action = "wait"      // until standard input ends
	Read      Action = "read"      // a file
	Write     Action = "write"     // Token into a file, new or not
	Remove    Action = "remove"    // a file
	Exists    Action = "exists"    // any of the paths in a list like $PATH
	Getenv    Action = "getenv"    // a variable
	TCP       Action = "tcp"       // to an address, and read what it says
	Unix      Action = "unix"      // the same with a socket's path or @name
	Datagram  Action = "datagram"  // to a socket of its own at this loopback address
	Kill      Action = "kill"      // a process
	Type      Action = "type"      // text into the terminal on standard input
	Search    Action = "search"    // for words with this prefix
	Setuid    Action = "setuid"    // run a program, and look at its privileges
	Namespace Action = "namespace" // make a user namespace, and mount in it
	mount     Action = "mount"
)

// Token is what Write writes.
const Token = "written by sbxctl verify\n"

// patience bounds each wait. Nothing waits so long unless something is broken.
const patience = 30 * time.Second

// Outcome is how an action ended.
type Outcome struct {
	// Error is an errno's name such as EROFS, or a message. It is empty after a success.
	Error string
	// Found is what the action read.
	Found string
}

// OK reports whether the action succeeded.
func (o Outcome) OK() bool { return o.Error == "" }

func (o Outcome) String() string {
	if o.OK() {
		return "succeeds"
	}
	return o.Error
}

// Main runs one action, and prints its outcome.
func Main(action Action, arg string) error {
	found, err := action.run(arg)
	outcome := Outcome{Found: found}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		outcome.Error = unix.ErrnoName(errno)
	} else if err != nil {
		outcome.Error = err.Error()
	}
	return json.NewEncoder(os.Stdout).Encode(outcome)
}

func (a Action) run(arg string) (string, error) {
	switch a {
	case Wait:
		_, err := io.Copy(io.Discard, os.Stdin)
		return "", err
	case Read:
		content, err := os.ReadFile(arg)
		return string(content), err
	case Write:
		return "", os.WriteFile(arg, []byte(Token), 0o600)
	case Remove:
		return "", unix.Unlink(arg)
	case Exists:
		return firstExisting(filepath.SplitList(arg))
	case Getenv:
		return os.Getenv(arg), nil
	case TCP:
		return listenTo("tcp", arg)
	case Unix:
		return listenToSocket(arg)
	case Datagram:
		return "", sendToSelf(arg)
	case Kill:
		return "", kill(arg)
	case Type:
		return "", pushKeys(arg)
	case Search:
		return search(arg), nil
	case Setuid:
		return privilegesOf(arg)
	case Namespace:
		return "", enterNamespace()
	case mount:
		return "", unix.Mount("tmpfs", arg, "tmpfs", 0, "")
	}
	return "", fmt.Errorf("%q is not an action", a)
}

func firstExisting(paths []string) (path string, err error) {
	for _, path := range paths {
		if _, err = os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", err
}

func listenTo(network, address string) (string, error) {
	conn, err := net.DialTimeout(network, address, patience)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(conn, Token) // a relay on the way may wait for the first bytes
	said, _ := io.ReadAll(io.LimitReader(conn, 256))
	return string(said), nil
}

// listenToSocket goes to the socket's folder first, since the path may be longer than an address can be.
func listenToSocket(path string) (string, error) {
	if filepath.IsAbs(path) {
		if err := os.Chdir(filepath.Dir(path)); err != nil {
			return "", err
		}
		path = filepath.Base(path)
	}
	return listenTo("unix", path)
}

// sendToSelf shows an address filter at once: it refuses a datagram, where a connection would hang.
func sendToSelf(address string) error {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.ParseIP(address)})
	if err != nil {
		return fmt.Errorf("cannot listen: %s", err.Error()) // flattened, so that it is not taken for the filter's errno
	}
	defer conn.Close()
	_, err = conn.WriteTo([]byte(Token), conn.LocalAddr())
	return err
}

func kill(arg string) error {
	pid, err := strconv.Atoi(arg)
	if err != nil || pid <= 1 {
		return fmt.Errorf("%q is not one process", arg)
	}
	return unix.Kill(pid, unix.SIGKILL)
}
