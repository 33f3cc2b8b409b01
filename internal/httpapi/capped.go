package httpapi

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// maxConnections keeps clients from using up the memory and the open files that the node needs.
const maxConnections = 8192

// capped is a listener that turns away the connections past a limit.
type capped struct {
	*net.TCPListener
	limit int32
	// secure connections are closed with no answer, which would need a handshake.
	secure bool
	open   atomic.Int32
}

// Accept implements net.Listener.
func (l *capped) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		if l.open.Load() < l.limit {
			l.open.Add(1)
			return &counted{conn, sync.OnceFunc(func() { l.open.Add(-1) })}, nil
		}
		if !l.secure {
			body := fmt.Sprintf(`{"kind":"unavailable","error":"this node has %d HTTP connections open, which is its limit"}`, l.limit)
			_ = conn.SetWriteDeadline(time.Now().Add(10 * time.Millisecond))
			_, _ = fmt.Fprintf(conn, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n"+
				"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
		}
		_ = conn.Close()
	}
}

type counted struct {
	*net.TCPConn
	closed func()
}

func (c *counted) Close() error {
	c.closed()
	return c.TCPConn.Close()
}
