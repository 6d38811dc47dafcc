package policies

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"sbx/internal/model/plan"
)

func plainText() literal[string] { return stringOf(parseText) }

func stringOf(parse func(string) (string, error)) literal[string] {
	return literal[string]{kindString, parse}
}

func boolean() literal[bool] { return literal[bool]{kindBool, strconv.ParseBool} }

func port() literal[uint16] { return literal[uint16]{kindNumber, parsePort} }

func mode() literal[plan.Mode] {
	return oneOf("a network mode", plan.ModeNone, plan.ModeAllowlist, plan.ModeHost)
}

func delivery() literal[plan.Delivery] {
	return oneOf("a way to deliver a secret", plan.AsEnv, plan.AsFile, plan.AsInject)
}

func parseText(s string) (string, error) {
	if strings.Contains(s, "\x00") {
		return "", errors.New("text cannot contain a NUL")
	}
	return s, nil
}

// ValidName reports whether s can name a project, a preset or an agent.
func ValidName(s string) bool {
	const maxLength = 64
	return plan.ValidKey(s) && len(s) <= maxLength && s[0] != '-' && !strings.Contains(s, "@")
}

// ParseName is like ValidName, but returns an error that explains the rule.
func ParseName(s string) (string, error) {
	if !ValidName(s) {
		return s, fmt.Errorf("%.80q is not a name: use up to 64 letters, digits and . _ -, with no . or - first", s)
	}
	return s, nil
}

func parseVariable(s string) (string, error) {
	if !plan.ValidName(s) {
		return "", fmt.Errorf("%.80q is not a variable name: use letters, digits and _", s)
	}
	return s, nil
}

func parseVariablePattern(s string) (string, error) {
	if s != "*" && !plan.ValidName(strings.TrimSuffix(s, "*")) {
		return "", fmt.Errorf("%.80q is not a variable name: use letters, digits and _, and * only at the end", s)
	}
	return s, nil
}

func parsePort(s string) (uint16, error) {
	n, err := strconv.ParseUint(s, 10, 16)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%s is not a port: write a number from 1 to 65535", s)
	}
	return uint16(n), nil
}

func parseTasks(s string) (uint64, error) {
	n, err := strconv.ParseUint(s, 10, 32)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%s is not a number of tasks: write a whole number such as 4096", s)
	}
	return n, nil
}

func parseCPUs(s string) (float64, error) {
	n, err := strconv.ParseFloat(s, 64)
	if err != nil || n < 0.01 || n > 1<<16 {
		return 0, fmt.Errorf("%s is not a number of CPUs: write one from 0.01 to 65536", s)
	}
	return n, nil
}

// parseMemory reads 512M, 1.5G, 8GB and 8GiB, all in powers of 1024.
func parseMemory(s string) (uint64, error) {
	unit := strings.TrimLeft(s, "0123456789.")
	n, err := strconv.ParseFloat(strings.TrimSuffix(s, unit), 64)
	unit = strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(unit)), "B"), "I")
	power := strings.Index("KMGT", unit) + 1
	bytes := n * math.Pow(1024, float64(power))
	if err != nil || len(unit) != 1 || power == 0 || bytes < 1<<20 || bytes > 1<<60 {
		return 0, fmt.Errorf(`%.40q is not an amount of memory: write 1M or more, such as "512M" or "8G"`, s)
	}
	return uint64(bytes), nil
}

// ParseRuntime reads Go's durations, after an optional number of days.
func ParseRuntime(s string) (time.Duration, error) {
	invalid := fmt.Errorf(`%.40q is not a duration: write 1s or more, such as "90m", "8h" or "2d12h"`, s)
	s = strings.ReplaceAll(s, " ", "")
	var days time.Duration
	if count, rest, found := strings.Cut(s, "d"); found {
		n, err := strconv.ParseUint(count, 10, 16)
		if err != nil {
			return 0, invalid
		}
		days = time.Duration(n) * 24 * time.Hour
		s = "0s" + rest
	}
	rest, err := time.ParseDuration(s)
	if err != nil || days+rest < time.Second {
		return 0, invalid
	}
	return days + rest, nil
}

// isWordChar matches ASCII letters, digits and the underscore.
func isWordChar(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_'
}

func isToken(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r != '-' && !isWordChar(r) })
}

func parseMethod(s string) (string, error) {
	if !isToken(s) {
		return "", fmt.Errorf(`%.40q is not a method: write one such as "GET"`, s)
	}
	return strings.ToUpper(s), nil
}

func parseHeader(s string) (string, error) {
	if !isToken(s) {
		return "", fmt.Errorf(`%.40q is not the name of a header: write one such as "Authorization"`, s)
	}
	return s, nil
}

func parsePrefix(s string) (string, error) {
	if strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", errors.New("a prefix can contain only printable ASCII")
	}
	return s, nil
}
