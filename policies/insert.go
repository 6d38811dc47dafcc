package policies

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"sbx/internal/host/paths"
)

// insertion adds literals to a list in a project's block. It only ever inserts
// text, so that comments and layout stay as they are; hclwrite would format the file.
type insertion struct {
	// block is empty for an attribute of the project itself.
	block, attribute string
	literals         []string
}

func (in insertion) into(source, project string) (string, error) {
	rest := strings.TrimPrefix(source, byteOrderMark)
	mark := strings.TrimSuffix(source, rest)
	// Each step makes what the next one needs: room in a block of one line, the block, the attribute, the entries.
	for done := len(in.literals) == 0; !done; {
		parsed, diagnostics := hclsyntax.ParseConfig([]byte(rest+"\n"), "", hcl.InitialPos)
		top, _ := parsed.Body.(*hclsyntax.Body)
		if diagnostics.HasErrors() {
			return "", errors.New("the new text would not be valid")
		}
		rest, done = in.step(draft(rest), findBlock(top, blockProject, project))
	}
	return mark + rest, nil
}

// step relies on the file having been decoded: the project is there, and the attribute is a list.
func (in insertion) step(d draft, block *hclsyntax.Block) (edited string, done bool) {
	if in.block != "" {
		inner := findBlock(block.Body, in.block)
		if inner == nil {
			return d.appendTo(block, in.block+" {", "}"), false
		}
		block = inner
	}
	attribute := block.Body.Attributes[in.attribute]
	if attribute == nil {
		return d.appendTo(block, in.attribute+" = []"), false
	}
	list, _ := attribute.Expr.(*hclsyntax.TupleConsExpr)
	return d.extend(list, in.literals), true
}

func findBlock(body *hclsyntax.Body, name string, labels ...string) *hclsyntax.Block {
	for _, block := range body.Blocks {
		if block.Type == name && slices.Equal(block.Labels, labels) {
			return block
		}
	}
	return nil
}

// draft is the text of a valid file.
type draft string

func (d draft) insert(at int, text string) draft {
	if strings.Contains(string(d), "\r\n") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return d[:at] + draft(text) + d[at:]
}

func (d draft) lineStart(at int) int { return strings.LastIndexByte(string(d[:at]), '\n') + 1 }

// indent returns the blanks that start the line of an offset.
func (d draft) indent(at int) string {
	line := string(d[d.lineStart(at):at])
	return strings.TrimSuffix(line, strings.TrimLeft(line, " \t"))
}

func (d draft) startsLine(at int) bool { return d.lineStart(at)+len(d.indent(at)) == at }

func (d draft) level() string {
	if strings.Contains(string(d), "\n\t") {
		return "\t"
	}
	return "  "
}

// appendTo adds lines at the end of a block. If the block is on one line, it only opens it up.
func (d draft) appendTo(block *hclsyntax.Block, lines ...string) string {
	outer, opened, closing := d.indent(block.TypeRange.Start.Byte), block.OpenBraceRange.End.Byte, block.CloseBraceRange.Start.Byte
	inner := outer + d.level()
	if d.startsLine(closing) {
		return string(d.insert(d.lineStart(closing), inner+strings.Join(lines, "\n"+inner)+"\n"))
	}
	content := strings.Trim(string(d[opened:closing]), " \t")
	d = (d[:opened] + d[closing:]).insert(opened, "\n"+outer)
	if content == "" {
		return string(d)
	}
	return string((d[:opened] + draft(content) + d[opened:]).insert(opened, "\n"+inner))
}

// extend follows the list's layout: an entry on each line if its bracket has a line of its own.
func (d draft) extend(list *hclsyntax.TupleConsExpr, literals []string) string {
	closing := list.SrcRange.End.Byte - 1
	indent, after := d.indent(closing)+d.level(), closing
	if len(list.Exprs) > 0 {
		last := list.Exprs[len(list.Exprs)-1].Range()
		if after = last.End.Byte; d.startsLine(last.Start.Byte) {
			indent = d.indent(last.Start.Byte)
		}
	}
	switch {
	case d.startsLine(closing):
		needsComma := len(list.Exprs) > 0 && !hasComma(string(d[after:closing]))
		d = d.insert(d.lineStart(closing), indent+strings.Join(literals, ",\n"+indent)+",\n")
		if needsComma {
			d = d.insert(after, ",")
		}
		return string(d)
	case len(list.Exprs) > 0:
		return string(d.insert(after, ", "+strings.Join(literals, ", ")))
	}
	return string(d.insert(after, strings.Join(literals, ", ")))
}

// hasComma looks for a comma outside comments.
func hasComma(source string) bool {
	tokens, _ := hclsyntax.LexConfig([]byte(source), "", hcl.InitialPos)
	return slices.ContainsFunc(tokens, func(t hclsyntax.Token) bool { return t.Type == hclsyntax.TokenComma })
}

// quote writes a string of HCL. Bytes that are not UTF-8 stay, and make the file one that is refused.
func quote(s string) string {
	var out strings.Builder
	for at, char := range s {
		switch {
		case char == utf8.RuneError && !strings.HasPrefix(s[at:], string(char)):
			out.WriteByte(s[at])
		case char == '"' || char == '\\':
			out.WriteString(`\` + string(char))
		case !unicode.IsPrint(char) || ((char == '$' || char == '%') && strings.HasPrefix(s[at+1:], "{")):
			fmt.Fprintf(&out, `\U%08x`, char)
		default:
			out.WriteRune(char)
		}
	}
	return `"` + out.String() + `"`
}

// quotePath writes the home as ~, so that the file serves on the user's next machine.
func (c *Catalog) quotePath(path string) string {
	for _, home := range []string{c.caller.Places.Home, paths.Real(c.caller.Places.Home)} {
		if short := paths.Shorten(home, path); short != path {
			return quote(short)
		}
	}
	return quote(path)
}
