package httpapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"
)

const (
	// settleTime is how long a shutdown lets writes wait for their outcomes, and
	// lastWords how long they then have to answer that they are pending.
	settleTime = 2 * time.Second
	lastWords  = 3 * time.Second

	headerTimeout = 10 * time.Second
	idleTimeout   = 10 * time.Minute
)

// ListenOptions configures a Server.
type ListenOptions struct {
	// Auth must be the handler's. Without it, only loopback is served.
	Auth *Auth
	// TLSCert and TLSKey name PEM files. Give both or neither.
	TLSCert, TLSKey string
	// Logger gets connection errors. Nil discards them.
	Logger *slog.Logger
}

// Server is an HTTP listener. It is made before the node, so that a port in use
// is found before anything has changed.
type Server struct {
	listener net.Listener
	secure   bool
	http     *http.Server
	express  *express
	life     *life
	// unused holds the connections that have not sent a request yet, which
	// net/http would otherwise wait five seconds for when it shuts down.
	unused sync.Map
}

// Listen opens addr, which is HOST:PORT.
func Listen(addr string, o ListenOptions) (*Server, error) {
	tcp, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("the HTTP address %q is not HOST:PORT: %w", addr, err)
	}
	if !tcp.IP.IsLoopback() && o.Auth == nil {
		return nil, fmt.Errorf("refusing to serve HTTP on %s without credentials, since anyone on the network could read and write; add --auth FILE, or use 127.0.0.1", addr)
	}
	tlsConfig, err := loadTLS(o.TLSCert, o.TLSKey)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", tcp)
	if addressInUse(err) {
		return nil, fmt.Errorf("the HTTP address %s is already in use, perhaps by another node; stop that, or choose another with --http", addr)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot serve HTTP on %s: %w", addr, err)
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	if !tcp.IP.IsLoopback() && tlsConfig == nil {
		o.Logger.Warn("HTTP is served without TLS, so credentials cross the network in the clear", "address", addr)
	}
	s := &Server{secure: tlsConfig != nil, life: newLife()}
	s.listener = &capped{TCPListener: listener, limit: maxConnections, secure: s.secure}
	s.express = newExpress(s.listener, s.life, o.Logger)
	s.http = &http.Server{
		TLSConfig:         tlsConfig,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       stall, // An upload moves this on as it goes.
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(o.Logger.Handler(), slog.LevelWarn),
		BaseContext:       func(net.Listener) context.Context { return s.life.running },
		ConnState:         s.track,
	}
	s.http.RegisterOnShutdown(s.closeUnused)
	return s, nil
}

func addressInUse(err error) bool {
	const onWindows = syscall.Errno(10048) // WSAEADDRINUSE
	return errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, onWindows)
}

func loadTLS(certFile, keyFile string) (*tls.Config, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	cert, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("TLS certificate %s with key %s: %w", certFile, keyFile, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{cert}}, nil
}

// Addr is the HOST:PORT that the server listens on.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// URL is an address at which this machine reaches the server.
func (s *Server) URL() string {
	addr := *s.listener.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	if s.secure {
		return "https://" + addr.String()
	}
	return "http://" + addr.String()
}

// Serve answers requests with h. It returns nil once Shutdown is called.
func (s *Server) Serve(h http.Handler) error {
	s.http.Handler = h
	var err error
	if s.secure {
		err = s.http.ServeTLS(s.listener, "", "")
	} else {
		s.express.start(h)
		err = s.http.Serve(s.express)
	}
	if s.life.draining.Err() != nil {
		return nil
	}
	return err
}

// Shutdown stops the server within five seconds, or sooner if ctx ends. Streams
// end at once. A stored write gets its 200, with its outcome or as pending, so
// the node must be closed only afterwards.
func (s *Server) Shutdown(ctx context.Context) error {
	wait := func(d time.Duration) error {
		ctx, cancel := context.WithTimeout(ctx, d)
		defer cancel()
		return errors.Join(s.http.Shutdown(ctx), s.express.wait(ctx))
	}
	s.life.drain()
	_ = s.listener.Close()
	err := wait(settleTime)
	s.life.stop()
	if err != nil && wait(lastWords) != nil {
		_ = s.http.Close() // Only clients that have stopped reading or sending are left.
	}
	s.express.abort()
	return ctx.Err()
}

func (s *Server) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.unused.Store(conn, nil)
	case http.StateIdle:
	default:
		if _, ok := s.unused.Load(conn); ok {
			s.unused.Delete(conn)
		}
	}
}

func (s *Server) closeUnused() {
	for conn := range s.unused.Range {
		_ = conn.(net.Conn).Close()
	}
}
