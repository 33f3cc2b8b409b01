package mesh

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"
)

// keeper redials one peer. Its fields are guarded by the mesh's lock.
type keeper struct {
	addrs   []string
	stop    context.CancelFunc
	restart context.CancelFunc // ends the present spell of dialling
}

// Keep replaces the set of peers to keep linked, each with its host:port
// candidates. A peer that leaves the set keeps its link, but is not redialled.
func (m *Mesh) Keep(peers map[Key][]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return
	}
	for key, k := range m.keepers {
		if _, ok := peers[key]; !ok {
			k.stop()
			delete(m.keepers, key)
		}
	}
	for key, addrs := range peers {
		if key == m.self || key == (Key{}) {
			continue
		}
		k := m.keepers[key]
		if k == nil {
			ctx, stop := context.WithCancel(m.ctx)
			k = &keeper{stop: stop, restart: func() {}}
			m.keepers[key] = k
			m.wg.Go(func() { m.keep(ctx, key, k) })
		}
		addrs = candidates(addrs)
		if slices.ContainsFunc(addrs, func(addr string) bool { return !slices.Contains(k.addrs, addr) }) {
			k.restart()
		}
		k.addrs = addrs
	}
}

// Redial dials the given kept peers, or else all, at once and as if they had
// just been lost. It is for when there is reason to think that they are back.
func (m *Mesh) Redial(keys ...Key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, k := range m.keepers {
		if len(keys) == 0 || slices.Contains(keys, key) {
			k.restart()
		}
	}
}

func (m *Mesh) keep(ctx context.Context, key Key, k *keeper) {
	for m.awaitStart() && ctx.Err() == nil {
		spell, restart := context.WithCancel(ctx)
		m.mu.Lock()
		k.restart = restart
		m.mu.Unlock()
		m.redial(spell, key, k)
		restart()
	}
}

// redial backs off until ctx ends, or a link that lasted is lost. One that the
// peer closes straight away counts as a failure, or the two would spin.
func (m *Mesh) redial(ctx context.Context, key Key, k *keeper) {
	began, retry := time.Now(), firstRetry
	for ctx.Err() == nil {
		tried, patience := time.Now(), quickDial
		if tried.Sub(began) > quickSpell {
			retry, patience = slowRetry, patientDial
		}
		m.mu.Lock()
		addrs := k.addrs
		m.mu.Unlock()
		l, err := m.connect(ctx, key, addrs, patience)
		if err != nil && retry == firstRetry && ctx.Err() == nil {
			m.logFailure(ctx, err)
		}
		if l == nil {
			l = m.awaitLink(ctx, key, time.Until(tried.Add(jitter(retry))))
		}
		if l != nil {
			select {
			case <-l.done:
			case <-ctx.Done():
			}
			if time.Since(l.born) > quickRetry {
				return
			}
			m.awaitLink(ctx, key, jitter(retry))
		}
		retry = min(2*retry, quickRetry)
	}
}

// logFailure is quiet about an absent peer, which is normal.
func (m *Mesh) logFailure(ctx context.Context, err error) {
	level := slog.LevelDebug
	if errors.Is(err, ErrVersion) {
		level = slog.LevelWarn
	}
	m.log.Log(ctx, level, "cannot reach a peer", "err", err)
}

// jitter keeps nodes that lost a peer together from dialling it in step.
func jitter(d time.Duration) time.Duration { return d - rand.N(d/8) }

// awaitLink waits a while for the peer to dial in.
func (m *Mesh) awaitLink(ctx context.Context, key Key, d time.Duration) *Link {
	timeout := time.After(d)
	for {
		m.mu.Lock()
		l, linked := m.openLink(key), m.linked
		m.mu.Unlock()
		if l != nil {
			return l
		}
		select {
		case <-linked:
		case <-timeout:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}
