package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// event is a line of `go test -json`. A compiler's messages have ImportPath in place of Package.
type event struct{ Action, Package, ImportPath, Test, Output string }

// node is a package, a test or a subtest. Each outcome is counted once, at the deepest node that has it.
type node struct {
	name, outcome string
	isTest        bool
	output        strings.Builder
	children      []*node
}

type tally struct {
	passed          int
	failed, skipped []*node
}

// add counts one file. A run that was interrupted, or that left no events, counts as failed.
func (t *tally) add(path string, events []byte) {
	file := &node{name: path, outcome: "pass"}
	nodes := map[string]*node{}
	for line := range bytes.Lines(events) {
		var e event
		if json.Unmarshal(line, &e) != nil {
			file.output.Write(line)
			continue
		}
		n := file.find(nodes, cmp.Or(e.Package, e.ImportPath), e.Test)
		switch e.Action {
		case "pass", "skip", "fail", "build-fail":
			n.outcome = e.Action
		case "output", "build-output":
			if !strings.HasPrefix(e.Output, "=== ") && !strings.HasPrefix(strings.TrimSpace(e.Output), "--- ") {
				n.output.WriteString(e.Output)
			}
		}
	}
	if len(file.children) == 0 {
		file.outcome = "fail"
	}
	t.count(file)
}

// find returns the node of a test, and creates it if it is new. A slash in a subtest's own name does not add a level.
func (n *node) find(nodes map[string]*node, pkg, test string) *node {
	name := strings.TrimSpace(pkg + " " + test)
	if nodes[name] != nil {
		return nodes[name]
	}
	parent := n
	if test != "" {
		parent = n.find(nodes, pkg, "")
	}
	for i, r := range test {
		if r == '/' {
			parent = cmp.Or(nodes[pkg+" "+test[:i]], parent)
		}
	}
	nodes[name] = &node{name: name, isTest: test != ""}
	parent.children = append(parent.children, nodes[name])
	return nodes[name]
}

func (t *tally) count(n *node) {
	failedBefore := len(t.failed)
	for _, child := range n.children {
		t.count(child)
	}
	switch n.outcome {
	case "pass":
		if n.isTest && len(n.children) == 0 {
			t.passed++
		}
	case "skip":
		if n.isTest {
			t.skipped = append(t.skipped, n)
		}
	default:
		if len(t.failed) == failedBefore {
			t.failed = append(t.failed, n)
		} else {
			// A panic or a timeout is in the output of a test's parent.
			t.failed[len(t.failed)-1].output.WriteString(n.output.String())
		}
	}
}

func (t *tally) report() string {
	var out strings.Builder
	for _, n := range t.skipped {
		lines := strings.Split(strings.TrimSpace(n.output.String()), "\n")
		fmt.Fprintf(&out, "SKIP %s: %s\n", n.name, strings.TrimSpace(lines[len(lines)-1]))
	}
	for _, n := range t.failed {
		fmt.Fprintf(&out, "FAIL %s\n%s\n", n.name, n.output.String())
	}
	fmt.Fprintf(&out, "%d passed, %d failed, %d skipped\n", t.passed, len(t.failed), len(t.skipped))
	return out.String()
}
