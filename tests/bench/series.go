//go:build system

package main

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"testing"
	"time"
)

// pause separates measurements, so that background work of one, such as removing a unit, does not slow the next.
const pause = 60 * time.Millisecond

// series is one thing to measure, and its measurements so far.
type series struct {
	name    string
	measure func() float64
	values  []float64
}

func milliseconds(since time.Time) float64 { return float64(time.Since(since).Microseconds()) / 1000 }

// timed measures a command from its start to its exit, in milliseconds.
func timed(t testing.TB, name string, command func() *exec.Cmd) *series {
	return &series{name: name, measure: func() float64 {
		cmd := command()
		began := time.Now()
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", name, err, output)
		}
		return milliseconds(began)
	}}
}

// interleave measures each series once per round, in a shuffled order. An extra first round warms up and is discarded.
func interleave(rounds int, all ...*series) {
	order := rand.New(rand.NewPCG(1, 2))
	for round := range rounds + 1 {
		for _, i := range order.Perm(len(all)) {
			time.Sleep(pause)
			value := all[i].measure()
			if round > 0 {
				all[i].values = append(all[i].values, value)
			}
		}
	}
}

func (s *series) quantile(q float64) float64 {
	sorted := slices.Sorted(slices.Values(s.values))
	return sorted[int(q*float64(len(sorted)-1)+0.5)]
}

func (s *series) median() float64 { return s.quantile(0.5) }

// summary formats the median and the quartiles.
func (s *series) summary() string {
	digits := 0
	if s.median() < 100 {
		digits = 1
	}
	return fmt.Sprintf("%.*f (%.*f to %.*f)", digits, s.median(), digits, s.quantile(0.25), digits, s.quantile(0.75))
}
