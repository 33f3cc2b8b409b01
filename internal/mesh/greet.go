package mesh

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"time"

	"github.com/quic-go/quic-go"
)

// Two nodes may have several connections at once, from dialling each other or
// several addresses, and must keep the same one. So the lower key chooses.
//
// On each new connection the higher key sends a hello: an id for this link, and
// the id of the link that it holds now, if any. It sends one hello at a time to
// a peer, so what it says it holds is up to date. If the lower key holds that
// same link, the connection is a duplicate. Otherwise one end has lost the old
// link, or restarted, and the new one replaces it. No clock is involved.

type linkID [8]byte

const welcome = 1 // the chooser's one-byte answer

// greet makes a link of a new connection, or closes it. For a duplicate it
// returns the link that stands.
func (m *Mesh) greet(conn *quic.Conn, dialled bool) (*Link, error) {
	key, err := peerKey(conn.ConnectionState().TLS)
	if err != nil {
		hangUp(conn, err.Error())
		return nil, err
	}
	l := newLink(m, conn, key, dialled)
	ctx, cancel := context.WithTimeout(m.ctx, greetTimeout)
	defer cancel()
	if m.currentFilter().denies(key) {
		err = ErrFiltered
	} else if l.out, err = conn.OpenUniStream(); err == nil {
		l.out.SetPriority(0, false) // frames go before streams
		if bytes.Compare(m.self[:], key[:]) < 0 {
			err = m.choose(ctx, l)
		} else {
			err = m.offer(ctx, l)
		}
	}
	if err == nil {
		return l, nil
	}
	if err = explain(err); m.ctx.Err() != nil {
		err = ErrClosed
	}
	hangUp(conn, err.Error())
	if standing := m.Link(key); standing != nil {
		return standing, nil
	}
	return nil, err
}

func (m *Mesh) choose(ctx context.Context, l *Link) error {
	var hello [2 * len(linkID{})]byte
	if err := l.readGreeting(ctx, hello[:]); err != nil {
		return err
	}
	l.id = linkID(hello[:])
	held := linkID(hello[len(l.id):])
	return m.install(l, func() error {
		if old := m.openLink(l.key); old != nil && old.id == held {
			return errDuplicate
		}
		if err := m.makeRoom(l); err != nil {
			return err
		}
		return l.out.TryWriteAll([]byte{welcome})
	})
}

func (m *Mesh) offer(ctx context.Context, l *Link) error {
	release, err := m.takeTurn(ctx, l.key)
	if err != nil {
		return err
	}
	defer release()
	var held linkID
	m.mu.Lock()
	if old := m.openLink(l.key); old != nil {
		held = old.id
	}
	err = m.makeRoom(l) // before the peer comes to think that it has a link
	m.mu.Unlock()
	if err != nil {
		return err
	}
	rand.Read(l.id[:])
	if err := l.out.TryWriteAll(append(l.id[:], held[:]...)); err != nil {
		return err
	}
	var answer [1]byte
	if err := l.readGreeting(ctx, answer[:]); err != nil {
		return err
	}
	if answer[0] != welcome {
		return ErrVersion
	}
	return m.install(l, func() error { return m.makeRoom(l) })
}

// takeTurn waits until no other hello to this peer is unanswered.
func (m *Mesh) takeTurn(ctx context.Context, key Key) (release func(), err error) {
	for {
		m.mu.Lock()
		turn, taken := m.turns[key]
		if !taken {
			turn = make(chan struct{})
			m.turns[key] = turn
		}
		m.mu.Unlock()
		if !taken {
			return func() {
				m.mu.Lock()
				defer m.mu.Unlock()
				delete(m.turns, key)
				close(turn)
			}, nil
		}
		select {
		case <-turn:
		case <-ctx.Done():
			return nil, ErrNoAnswer
		}
	}
}

func (l *Link) readGreeting(ctx context.Context, b []byte) (err error) {
	if l.in, err = l.conn.AcceptUniStream(ctx); errors.Is(err, context.DeadlineExceeded) {
		return ErrNoAnswer
	} else if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = l.in.SetReadDeadline(time.Now()) })
	_, err = io.ReadFull(l.in, b)
	if !stop() {
		return ErrNoAnswer
	}
	return err
}

// install makes l its peer's link, if the filter allows and then admit, which
// runs under the mesh's lock, agrees.
func (m *Mesh) install(l *Link, admit func() error) error {
	for {
		f := m.currentFilter()
		if f.denies(l.key) {
			return ErrFiltered
		}
		m.mu.Lock()
		if m.filter == f {
			break
		}
		m.mu.Unlock()
	}
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return ErrClosed
	}
	if err := admit(); err != nil {
		return err
	}
	var previous <-chan struct{}
	if old := m.links[l.key]; old != nil {
		old.abort(errReplaced)
		previous = old.finished
	}
	m.links[l.key] = l
	if m.uninvited(l) {
		m.strangers[l] = struct{}{}
	}
	close(m.linked)
	m.linked = make(chan struct{})
	m.wg.Go(func() { l.run(previous) })
	return nil
}

// uninvited reports whether l counts toward the limit on strangers.
func (m *Mesh) uninvited(l *Link) bool { return !l.dialled && m.keepers[l.key] == nil }

// makeRoom evicts a lingering stranger if need be, so that idle ones cannot
// keep a joiner or a member out.
func (m *Mesh) makeRoom(l *Link) error {
	if len(m.strangers) < maxStrangers || !m.uninvited(l) || m.openLink(l.key) != nil {
		return nil
	}
	for s := range m.strangers {
		if time.Since(s.born) > strangerGrace {
			s.abort(errCrowded)
			delete(m.strangers, s)
			return nil
		}
	}
	return errCrowded
}

// forget drops a link whose LinkDown has returned.
func (m *Mesh) forget(l *Link) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.links[l.key] == l {
		delete(m.links, l.key)
	}
	delete(m.strangers, l)
	m.trusted.Delete(l.conn)
	close(l.finished)
}
