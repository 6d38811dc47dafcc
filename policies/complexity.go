package policies

import (
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Limits on a file, which are checked before it is parsed.
const (
	maxFileSize = 1 << 20
	maxNesting  = 32
	// Operators make HCL's parser recurse without any brackets, and it takes minutes to parse a very long number.
	maxOperators = 256
	maxDigits    = 32
)

var errTooLarge = errors.New("the file is larger than 1 MiB")

// checkTokens refuses a file that would be too deep or too slow for HCL's parser. It uses only HCL's scanner, which
// does not recurse.
func checkTokens(source []byte, r *report) bool {
	tokens, _ := hclsyntax.LexConfig(source, r.file, hcl.InitialPos) // the parser reports the same errors
	var open []hclsyntax.TokenType
	operators := 0
	for _, token := range tokens {
		if closer, opens := closerOf(token.Type); opens {
			open = append(open, closer)
		} else if len(open) > 0 && token.Type == open[len(open)-1] {
			open = open[:len(open)-1]
		}
		if isOperator(token.Type) {
			operators++
		}
		switch line := token.Range.Start.Line; {
		case len(open) > maxNesting:
			r.add(line, "the file is nested deeper than %d levels", maxNesting)
		case operators > maxOperators:
			r.add(line, "the file has too many operators; a policy holds literal values only")
		case token.Type == hclsyntax.TokenNumberLit && len(token.Bytes) > maxDigits:
			r.add(line, "this number is too long")
		default:
			continue
		}
		return false
	}
	return true
}

func closerOf(t hclsyntax.TokenType) (hclsyntax.TokenType, bool) {
	switch t {
	case hclsyntax.TokenOBrace:
		return hclsyntax.TokenCBrace, true
	case hclsyntax.TokenOBrack:
		return hclsyntax.TokenCBrack, true
	case hclsyntax.TokenOParen:
		return hclsyntax.TokenCParen, true
	case hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
		return hclsyntax.TokenTemplateSeqEnd, true
	default:
		return t, false
	}
}

// isOperator includes template directives, because %{if} nests even though its braces are closed.
func isOperator(t hclsyntax.TokenType) bool {
	switch t {
	case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenStar,
		hclsyntax.TokenTemplateControl:
		return true
	default:
		return false
	}
}
