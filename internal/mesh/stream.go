package mesh

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
)

// Open starts a stream. The peer hears of it at the first Write.
func (l *Link) Open(ctx context.Context) (Stream, error) {
	if err := l.Err(); err != nil {
		return nil, err
	}
	s, err := l.conn.OpenStreamSync(ctx)
	if err != nil {
		return nil, explain(err)
	}
	return l.wrap(s), nil
}

// serveStreams hands the peer's streams to the handler until stop is called.
func (l *Link) serveStreams() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		slots := make(chan struct{}, maxStrangerStreams)
		for {
			s, err := l.conn.AcceptStream(ctx)
			if err != nil {
				return
			}
			release := func() {}
			select {
			case slots <- struct{}{}:
				release = func() { <-slots }
			case <-l.trusted:
			case <-ctx.Done():
				return
			}
			wrapped := l.wrap(s)
			l.mesh.wg.Go(func() {
				defer release()
				l.mesh.handler.Stream(l, wrapped)
			})
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

type stream struct {
	link    *Link
	quic    *quic.Stream
	writing sync.Mutex
	closed  sync.Once
}

func (l *Link) wrap(s *quic.Stream) Stream {
	l.streams.Add(1)
	return &stream{link: l, quic: s}
}

func (s *stream) SetDeadline(t time.Time) error { return s.quic.SetDeadline(t) }

func (s *stream) Read(b []byte) (int, error) {
	n, err := s.quic.Read(b)
	if err != nil && err != io.EOF { //nolint:errorlint // a reader's EOF is never wrapped
		err = explain(err)
	}
	return n, err
}

func (s *stream) Write(b []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	n, err := s.quic.Write(b)
	if err != nil {
		err = explain(err)
	}
	return n, err
}

func (s *stream) Close() error {
	s.closed.Do(func() {
		s.link.streams.Add(-1)
		s.quic.CancelRead(0)
		if !s.writing.TryLock() {
			s.quic.CancelWrite(0) // the peer must not take half a write for the whole
			return
		}
		defer s.writing.Unlock()
		_ = s.quic.Close() // fails only if the peer has stopped reading, as it may
	})
	return nil
}
