// Package discovery finds nodes on the LAN by DNS-SD over multicast DNS, as the
// service _canvass._udp.
//
// It drives the sockets itself, because a roaming device must follow its
// interfaces, announce unasked on arrival, and work with no default route. What
// it reports is a hint that anyone can forge: only a link proves a key.
package discovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	pollGap    = time.Second // between looks at the interfaces
	browseTime = answerGap + 250*time.Millisecond
)

// ErrNoNetwork is Browse's error when there is no LAN to ask.
var ErrNoNetwork = errors.New("no network interface can multicast; connect to a LAN, or name a peer's address")

// Cluster is a cluster as its light server announces it.
type Cluster struct {
	ID      [16]byte
	Name    string
	Members int
}

// Peer is a node that was heard.
type Peer struct {
	Key      [32]byte
	Name     string
	Addrs    []string // host:port, all on this machine's own subnets
	Clusters []Cluster
}

// Config is what Start needs.
type Config struct {
	Key  [32]byte
	Name string
	Port int        // of the node's links; with zero it only listens and asks
	Addr netip.Addr // optional: the one address that the node listens on
	// Found is called each time that a peer is heard, changed or not, one call
	// at a time. It should be quick, and must not call Browse or Close.
	Found  func(Peer)
	Logger *slog.Logger
}

// Service announces this node and hears others. It is safe for concurrent use.
type Service struct {
	config  Config
	ctx     context.Context
	cancel  context.CancelFunc
	wg      sync.WaitGroup
	wake    chan struct{}
	calling sync.Mutex // held around Found

	mu       sync.Mutex
	lans     []lan
	sockets  []*socket
	clusters []Cluster
	schedule schedule
	seen     sightings
}

// Start begins discovery. Having no network is no error: it waits for one.
func Start(c Config) (*Service, error) {
	if c.Port < 0 || c.Port > math.MaxUint16 {
		return nil, fmt.Errorf("cannot announce port %d", c.Port)
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	s := &Service{config: c, wake: make(chan struct{}, 1), seen: sightings{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.poll()
	s.wg.Go(s.run)
	return s, nil
}

// Announce sets the clusters of which this node is light server.
func (s *Service) Announce(clusters []Cluster) {
	s.update(func() {
		if !slices.Equal(clusters, s.clusters) {
			s.clusters, s.schedule.announcements = slices.Clone(clusters), repeats
		}
	})
}

// Seek says whether a wanted peer is missing. While one is, the service asks
// every second, easing off to twice a minute.
func (s *Service) Seek(on bool) { s.update(func() { s.schedule.seek(on, time.Now()) }) }

// Browse asks who is there, and returns those heard in about a second, by name.
func (s *Service) Browse(ctx context.Context) ([]Peer, error) {
	began, online := time.Now(), false
	for range repeats {
		s.mu.Lock()
		online = online || len(s.sockets) > 0
		s.query()
		s.mu.Unlock()
		select {
		case <-time.After(browseTime / repeats):
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-s.ctx.Done():
			return nil, net.ErrClosed
		}
	}
	if !online {
		return nil, ErrNoNetwork
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen.since(began), nil
}

// Close withdraws the announcement and waits for the service's goroutines.
func (s *Service) Close() error {
	s.cancel()
	s.wg.Wait()
	return nil
}

// update changes the schedule, and has it looked at again.
func (s *Service) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Service) run() {
	polls := time.NewTicker(pollGap)
	defer polls.Stop()
	for {
		select {
		case <-time.After(s.speak()):
		case <-s.wake:
		case <-polls.C:
			s.poll()
		case <-s.ctx.Done():
			s.mu.Lock()
			defer s.mu.Unlock()
			s.announce(0)
			s.unbind()
			return
		}
	}
}

// speak sends what is due, and returns the time until more is.
func (s *Service) speak() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	announce, query := s.schedule.due(now)
	if announce {
		s.announce(lifetime)
	}
	if query {
		s.query()
	}
	announceIn, queryIn := s.schedule.waits(now)
	return min(announceIn, queryIn)
}

func (s *Service) announce(ttl uint32) {
	c := s.config
	if c.Port != 0 {
		s.send(func(l lan) ([]byte, error) {
			return announcement{c.Key, c.Name, uint16(c.Port), l.own(c.Addr), s.clusters}.pack(ttl)
		})
	}
}

func (s *Service) query() { s.send(func(lan) ([]byte, error) { return packQuery() }) }

func (s *Service) send(pack func(lan) ([]byte, error)) {
	for _, l := range s.lans {
		packet, err := pack(l)
		if err != nil {
			s.config.Logger.Error("cannot encode a discovery packet", "err", err)
			return
		}
		for _, sock := range s.sockets {
			sock.send(l, packet)
		}
	}
}

// poll binds afresh if the interfaces have changed, or binding failed before.
func (s *Service) poll() {
	lans := findLANs(s.config.Addr)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen.expire(time.Now())
	same := slices.EqualFunc(lans, s.lans, lan.equal)
	if same && len(s.sockets) > 0 {
		return
	}
	s.unbind()
	if s.lans = lans; len(lans) == 0 {
		return
	}
	var failures error
	for _, group := range []string{group4, group6} {
		sock, err := openSocket(group, lans)
		if failures = errors.Join(failures, err); err == nil {
			s.sockets = append(s.sockets, sock)
			s.wg.Go(func() { s.listen(sock, lans) })
		}
	}
	if len(s.sockets) == 0 && !same {
		s.config.Logger.Warn("LAN discovery is unavailable for now", "err", failures)
	}
	s.schedule.changed(time.Now())
}

func (s *Service) unbind() {
	for _, sock := range s.sockets {
		_ = sock.conn.Close()
	}
	s.sockets = nil
}

func (s *Service) listen(sock *socket, lans []lan) {
	buf := make([]byte, maxPacket)
	for {
		n, from, err := sock.conn.ReadFromUDPAddrPort(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // whatever it is, do not spin on it
			continue
		}
		// Only neighbours are heard, so nobody afar can draw answers.
		i := slices.IndexFunc(lans, func(l lan) bool { return l.holds(from.Addr().Unmap()) })
		if i >= 0 && from.Port() == port {
			s.hear(parse(buf[:n], s.config.Key), lans[i])
		}
	}
}

func (s *Service) hear(m message, l lan) {
	if m.asksUs {
		s.update(func() { s.schedule.hear(m, time.Now()) })
	}
	if m.from == nil {
		return
	}
	s.calling.Lock()
	defer s.calling.Unlock()
	s.mu.Lock()
	peer, news := s.seen.add(m.from, l, time.Now())
	s.mu.Unlock()
	if news && s.config.Found != nil {
		s.config.Found(peer)
	}
}
