//go:build system

package main

import (
	"fmt"
	"strings"
)

func printRow(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }

func printHeader(columns ...string) {
	fmt.Println()
	printRow(columns...)
	fmt.Println("|" + strings.Repeat("---|", len(columns)))
}

// comparisons starts a table whose rows are printed by the functions below.
func comparisons(title string) {
	printHeader(title, "Median", "Compared with", "Median", "Ratio", "Target")
}

func printComparison(ours, other *series, ratio, target string) {
	printRow(ours.name, ours.summary(), other.name, other.summary(), ratio, target)
}

func verdict(target string, met bool) string {
	if met {
		return target + ": met"
	}
	return target + ": **missed**"
}

func ratio(a, b *series) float64 { return a.median() / b.median() }

func formatRatio(a, b *series) string { return fmt.Sprintf("%.2f", ratio(a, b)) }

// compare prints a row without a target.
func compare(ours, other *series) { printComparison(ours, other, formatRatio(ours, other), "") }

func atMost(ours, other *series, limit float64) {
	target := verdict(fmt.Sprintf("at most %g", limit), ratio(ours, other) <= limit)
	printComparison(ours, other, formatRatio(ours, other), target)
}

func under(ours, other *series, limit float64) {
	target := verdict(fmt.Sprintf("under %g", limit), ratio(ours, other) < limit)
	printComparison(ours, other, formatRatio(ours, other), target)
}

func atLeast(ours, other *series, limit float64) {
	target := verdict(fmt.Sprintf("at least %g", limit), ratio(ours, other) >= limit)
	printComparison(ours, other, formatRatio(ours, other), target)
}

func timesFaster(ours, other *series, times float64) {
	target := verdict(fmt.Sprintf("%g times faster", times), ratio(other, ours) >= times)
	printComparison(ours, other, formatRatio(other, ours)+" times faster", target)
}

// targets starts a table of figures that are compared with a fixed limit.
func targets(title string) { printHeader(title, "Median", "Target") }

// belowLimit prints a row of such a table. relation is "under" or "at most".
func belowLimit(s *series, relation string, limit float64) {
	met := s.median() < limit || relation == "at most" && s.median() == limit
	printRow(s.name, s.summary(), verdict(fmt.Sprintf("%s %g", relation, limit), met))
}
