package policies

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

const byteOrderMark = "\ufeff"

// kind is the type of a node, in the words that messages use.
type kind string

const (
	kindBlock  kind = "a block"
	kindString kind = "a string"
	kindNumber kind = "a number"
	kindBool   kind = "true or false"
	kindList   kind = "a list"
	kindMap    kind = "a map"
	// kindInvalid marks a value whose error has already been reported.
	kindInvalid kind = "invalid"
)

// node is a block or a literal value.
type node struct {
	kind kind
	line int
	// name is that of the block, the attribute or the map's key.
	name   string
	labels []string
	text   string
	items  []node
}

// child returns the first attribute or block with this name.
func (n node) child(name string) (node, bool) {
	for _, item := range n.items {
		if item.name == name {
			return item, true
		}
	}
	return node{}, false
}

// parse returns the top-level nodes of a file, or nothing if its syntax is invalid.
func parse(source string, r *report) []node {
	if len(source) > maxFileSize {
		r.add(0, "%v", errTooLarge)
		return nil
	}
	source = strings.ReplaceAll(strings.TrimPrefix(source, byteOrderMark), "\r\n", "\n")
	data := []byte(source + "\n") // a heredoc on the last line needs a final newline
	if !checkEncoding(source, r) || !checkTokens(data, r) {
		return nil
	}
	parsed, diagnostics := hclsyntax.ParseConfig(data, r.file, hcl.InitialPos)
	lines := strings.Split(source, "\n")
	for _, d := range diagnostics {
		line := 1
		if d.Subject != nil {
			line = min(d.Subject.Start.Line, len(lines))
		}
		r.add(line, "%s", syntaxMessage(d, lines[line-1]))
	}
	body, ok := parsed.Body.(*hclsyntax.Body)
	if !ok || diagnostics.HasErrors() {
		return nil
	}
	return converter{data, r}.body(body)
}

func checkEncoding(source string, r *report) bool {
	for at, char := range source {
		var cause string
		switch {
		case char == 0, char == utf8.RuneError && !strings.HasPrefix(source[at:], string(utf8.RuneError)):
			cause = "the file is not UTF-8 text; save it as UTF-8"
		case char == '\r':
			cause = "a line ends in CR alone; save the file with LF or CRLF"
		default:
			continue
		}
		r.add(strings.Count(source[:at], "\n")+1, "%s", cause)
		return false
	}
	return true
}

// syntaxMessage explains errors that come from pasting text from a word processor, a web page or a terminal. For
// any other error it returns HCL's own message.
func syntaxMessage(d *hcl.Diagnostic, line string) string {
	switch {
	case strings.ContainsAny(line, "“”"):
		return `this line has curly quotes; write plain ones: "`
	case strings.Contains(line, "\x1b"):
		return "this line has terminal colour codes; remove them"
	case strings.ContainsAny(line, "\u00a0\u200b\ufeff"):
		return "this line has a no-break or invisible space; write a plain one"
	}
	return strings.ToLower(d.Summary[:1]) + d.Summary[1:] + ": " + strings.Join(strings.Fields(d.Detail), " ")
}

// converter turns HCL's tree into nodes. It evaluates nothing.
type converter struct {
	source []byte
	*report
}

func (c converter) body(body *hclsyntax.Body) []node {
	var nodes []node
	for name, attribute := range body.Attributes {
		value := c.value(attribute.Expr)
		value.name = name
		nodes = append(nodes, value)
	}
	for _, block := range body.Blocks {
		nodes = append(nodes, node{
			kind:   kindBlock,
			line:   block.TypeRange.Start.Line,
			name:   block.Type,
			labels: block.Labels,
			items:  c.body(block.Body),
		})
	}
	slices.SortStableFunc(nodes, func(a, b node) int { return cmp.Compare(a.line, b.line) })
	return nodes
}

func (c converter) value(expression hclsyntax.Expression) node {
	n := node{line: expression.Range().Start.Line}
	raw := expression.Range().SliceBytes(c.source)
	switch e := expression.(type) {
	case *hclsyntax.TupleConsExpr:
		n.kind = kindList
		for _, item := range e.Exprs {
			n.items = append(n.items, c.value(item))
		}
		return n
	case *hclsyntax.ObjectConsExpr:
		n.kind = kindMap
		for _, item := range e.Items {
			value := c.value(item.ValueExpr)
			value.name = c.key(item.KeyExpr)
			n.items = append(n.items, value)
		}
		return n
	case *hclsyntax.TemplateExpr:
		if text, ok := literalText(e, raw); ok {
			n.kind = kindString
			n.text = text
			return n
		}
	case *hclsyntax.LiteralValueExpr:
		if !e.Val.IsNull() {
			n.text = string(raw)
			n.kind = kindNumber
			if e.Val.Type() == cty.Bool {
				n.kind = kindBool
			}
			return n
		}
	}
	c.add(n.line, "%s", notLiteral(expression, string(raw)))
	return node{kind: kindInvalid, line: n.line}
}

func (c converter) key(expression hclsyntax.Expression) string {
	key, ok := expression.(*hclsyntax.ObjectConsKeyExpr)
	if !ok {
		return ""
	}
	if word := hcl.ExprAsKeyword(key.Wrapped); word != "" {
		return word
	}
	return c.value(key.Wrapped).text
}

// literalText returns the text of a template that has no interpolation. It takes a quoted string from the source,
// because HCL normalizes the Unicode in its values, and a normalized path might name a different file.
func literalText(template *hclsyntax.TemplateExpr, raw []byte) (string, bool) {
	var joined strings.Builder
	for _, part := range template.Parts {
		literal, ok := part.(*hclsyntax.LiteralValueExpr)
		if !ok || literal.Val.Type() != cty.String {
			return "", false
		}
		joined.WriteString(literal.Val.AsString())
	}
	if len(raw) < 2 || raw[0] != '"' {
		return joined.String(), true
	}
	token := hclsyntax.Token{Type: hclsyntax.TokenQuotedLit, Bytes: raw[1 : len(raw)-1]}
	text, diagnostics := hclsyntax.ParseStringLiteralToken(token)
	return text, !diagnostics.HasErrors()
}

func notLiteral(expression hclsyntax.Expression, raw string) string {
	const maxQuoted = 100
	switch expression.(type) {
	case *hclsyntax.TemplateExpr, *hclsyntax.TemplateWrapExpr:
		return "${...} and %{...} are not evaluated; start a path with $NAME, or write $${ and %%{ to keep the text"
	case *hclsyntax.ScopeTraversalExpr:
		if len(raw) < maxQuoted {
			return `text needs quotes: "` + raw + `"`
		}
	case *hclsyntax.UnaryOpExpr:
		return "a value in a policy cannot be negative"
	}
	return "a policy holds literal values only: no functions, operators, loops or null"
}
