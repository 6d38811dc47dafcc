package gitpush

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// MaxHead limits what is read of a body before it is passed on. It has room for about 30,000 refs.
const MaxHead = 4 << 20

const (
	lengthSize = 4
	maxPacket  = 65520
	// maxLines limits a certificate and the options, since short lines take more memory parsed than as text.
	maxLines = 50_000
	// maxSignatureLine is too short for an update.
	maxSignatureLine = 80
)

// The errors complete the phrase "a push with".
var (
	errMalformed = errors.New("a body that is not in git's format")
	errTooLarge  = errors.New("more than 4 MiB of ref updates")
)

var (
	objectID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	// invalidRef matches what git-check-ref-format(1) forbids.
	invalidRef = regexp.MustCompile(`[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$`)
	// certificateField matches the lines before the updates in a push certificate.
	certificateField = regexp.MustCompile(`^(certificate version|pusher|pushee|nonce|push-option) `)
)

// Commands is the part of a push that precedes its pack. gitprotocol-pack(5) has the format.
type Commands struct {
	// Refs are those that the push creates, changes or deletes.
	Refs    []string
	Options []string

	capabilities []string
}

// ReadCommands reads no further than the start of the pack, and no more than MaxHead. It accepts less than git's own
// server does, so that no server can find an update where it has found none. After an error, the result is incomplete.
func ReadCommands(body io.Reader) (*Commands, error) {
	p := &parser{body: body, left: MaxHead}
	return &p.Commands, p.parse()
}

type parser struct {
	Commands
	body io.Reader
	left int
	// hadNewline says whether next has removed one.
	hadNewline bool
}

func (p *parser) parse() error {
	line, err := p.next()
	for ; err == nil && strings.HasPrefix(line, "shallow "); line, err = p.next() {
		if !objectID.MatchString(strings.TrimPrefix(line, "shallow ")) {
			return errMalformed
		}
	}
	if errors.Is(err, errFlush) { // git sends this before a large push, to find out whether it must authenticate
		return p.expectEnd()
	}
	if err != nil {
		return err
	}
	first, capabilities, _ := strings.Cut(line, "\x00")
	p.capabilities = strings.Fields(capabilities)
	if err := p.updates(first); err != nil {
		return err
	}
	if !strings.Contains(capabilities, "push-options") {
		return nil
	}
	return p.untilFlush(func(option string) error {
		if len(p.Options) == maxLines {
			return errMalformed
		}
		p.Options = append(p.Options, option)
		return nil
	})
}

func (p *parser) updates(first string) error {
	if first != "push-cert" {
		if err := p.update(first); err != nil {
			return err
		}
		return p.untilFlush(p.update)
	}
	var lines []string
	err := p.untilFlush(func(line string) error {
		// git joins these packets before it looks for lines.
		if !p.hadNewline || len(lines) == maxLines {
			return errMalformed
		}
		lines = append(lines, line)
		return nil
	})
	if err != nil {
		return err
	}
	return p.certificate(lines)
}

func (p *parser) update(line string) error {
	fields := strings.SplitN(line, " ", 3)
	if len(fields) != 3 || !objectID.MatchString(fields[0]) || !objectID.MatchString(fields[1]) ||
		len(fields[0]) != len(fields[1]) || !strings.HasPrefix(fields[2], "refs/") ||
		invalidRef.MatchString(fields[2]) {
		return errMalformed
	}
	p.Refs = append(p.Refs, fields[2])
	return nil
}

// certificate reads a signed push. Servers disagree on where its signature starts, so no line of that may be an update.
func (p *parser) certificate(lines []string) error {
	blank := slices.Index(lines, "")
	signature := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "-----BEGIN ") })
	if blank < 1 || signature <= blank+1 || slices.Index(lines, "push-cert-end") != len(lines)-1 {
		return errMalformed
	}
	for i, line := range lines {
		valid := !strings.ContainsAny(line, "\x00\n")
		switch {
		case i < blank:
			valid = valid && certificateField.MatchString(line)
		case i > blank && i < signature:
			valid = p.update(line) == nil
		default:
			valid = valid && (len(line) <= maxSignatureLine || strings.HasPrefix(line, "Comment: "))
		}
		if !valid {
			return errMalformed
		}
	}
	return nil
}

func (p *parser) untilFlush(each func(line string) error) error {
	for {
		line, err := p.next()
		if errors.Is(err, errFlush) {
			return nil
		}
		if err == nil {
			err = each(line)
		}
		if err != nil {
			return err
		}
	}
}

var errFlush = errors.New("flush packet")

// next returns a packet without its final newline.
func (p *parser) next() (string, error) {
	digits, err := p.read(lengthSize)
	if err != nil {
		return "", err
	}
	length, err := strconv.ParseUint(digits, 16, 16)
	switch {
	case err == nil && length == 0:
		return "", errFlush
	case err != nil || length <= lengthSize || length > maxPacket:
		return "", errMalformed
	}
	line, err := p.read(int(length) - lengthSize)
	line, p.hadNewline = strings.CutSuffix(line, "\n")
	return line, err
}

func (p *parser) read(size int) (string, error) {
	if size > p.left {
		return "", errTooLarge
	}
	p.left -= size
	data := make([]byte, size)
	if _, err := io.ReadFull(p.body, data); err != nil {
		return "", errMalformed
	}
	return string(data), nil
}

func (p *parser) expectEnd() error {
	if _, err := io.ReadFull(p.body, make([]byte, 1)); !errors.Is(err, io.EOF) {
		return errMalformed
	}
	return nil
}

// Merges reports whether an option of the push asks GitLab to merge the branch into another.
func (c *Commands) Merges() bool {
	return slices.ContainsFunc(c.Options, func(option string) bool {
		name, _, _ := strings.Cut(option, "=") // GitLab ignores spaces around the dot in it
		return strings.Contains(name, "auto_merge") || strings.Contains(name, "merge_when_")
	})
}
