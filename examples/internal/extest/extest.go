// Package extest runs an example as a person at its terminal would.
package extest

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
)

// Program is an example's main loop.
type Program func(ctx context.Context, node *canvass.Node, in io.Reader, out io.Writer) error

// Terminal is one running example.
type Terminal struct {
	t        *testing.T
	node     *canvass.Node
	keyboard io.Writer

	mu     sync.Mutex
	screen strings.Builder
}

// Start runs a program on a new node, until the test ends.
func Start(t *testing.T, program Program, invitation string) *Terminal {
	node, err := canvass.Open(t.Context(), canvass.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", Join: invitation})
	if err != nil {
		t.Fatal(err)
	}
	in, keyboard := io.Pipe()
	term, done := &Terminal{t: t, node: node, keyboard: keyboard}, make(chan error)
	go func() {
		err := program(context.Background(), node, in, term)
		_ = in.Close()
		done <- err
	}()
	t.Cleanup(func() {
		_ = keyboard.Close()
		if err := <-done; err != nil {
			t.Error(err)
		}
		_ = node.Close()
	})
	return term
}

// Write takes the program's output.
func (term *Terminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.Write(p)
}

func (term *Terminal) text() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.String()
}

func (term *Terminal) await(what string, ok func() bool) {
	term.t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			term.t.Fatalf("gave up waiting for %s; the screen shows:\n%s", what, term.text())
		}
	}
}

// Say types a line, and returns the first match of a pattern on the screen.
func (term *Terminal) Say(line, pattern string) string {
	term.t.Helper()
	_, _ = fmt.Fprintln(term.keyboard, line) // a program that has ended shows no match
	return term.Expect(pattern)
}

// Expect waits for a pattern to be anywhere on the screen, and returns the first match.
func (term *Terminal) Expect(pattern string) string {
	term.t.Helper()
	re := regexp.MustCompile(pattern)
	term.await(pattern, func() bool { return re.MatchString(term.text()) })
	return re.FindString(term.text())
}

// SetOnline cuts or restores the links of a node that does not vote.
func (term *Terminal) SetOnline(online bool) {
	term.t.Helper()
	term.node.SetLinkFilter(func(string) bool { return online })
	term.await("the links", func() bool { return term.node.Clusters()[0].Status().Majority == online })
}
