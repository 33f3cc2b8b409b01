package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/canvassdb/canvass/internal/cli/text"
)

// progress counts what is read of a file, while another goroutine draws it.
type progress struct {
	r     io.Reader
	size  int64
	read  atomic.Int64
	ended atomic.Bool
}

func (p *progress) Read(b []byte) (int, error) {
	n, err := p.r.Read(b)
	p.read.Add(int64(n))
	p.ended.Store(errors.Is(err, io.EOF))
	return n, err
}

func (p *progress) line(elapsed time.Duration) string {
	const width = 30
	switch read := p.read.Load(); {
	case p.ended.Load():
		return fmt.Sprintf("Sent %s; waiting for the node (%s)", text.Bytes(read), text.Span(elapsed))
	case p.size == 0:
		return "Sent " + text.Bytes(read)
	default:
		share := min(float64(read)/float64(p.size), 1)
		return fmt.Sprintf("[%-*s] %3.0f%% of %s", width, strings.Repeat("#", int(share*width)), 100*share, text.Bytes(p.size))
	}
}

// withProgress draws a bar on a terminal as r is read, until done wipes it.
func (a *app) withProgress(r io.Reader, size int64) (_ io.Reader, done func()) {
	if !isTerminal(a.err) {
		return r, func() {}
	}
	p := &progress{r: r, size: size}
	draw := func(line string) { fmt.Fprintf(a.err, "\r%-56s\r", line) }
	draw(p.line(0))
	stop := every(200*time.Millisecond, func(elapsed time.Duration) { draw(p.line(elapsed)) })
	return p, func() {
		stop()
		draw("")
	}
}

// every calls tell at each period, and first after at most a second, until it is stopped.
func every(period time.Duration, tell func(elapsed time.Duration)) (stop func()) {
	done, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for start, pause := time.Now(), min(period, time.Second); ; pause = period {
			select {
			case <-done:
				return
			case <-time.After(pause):
				tell(time.Since(start).Round(time.Second))
			}
		}
	}()
	return func() {
		close(done)
		<-ended
	}
}
