package httpapi

import (
	"io"
	"net"
	"strings"
	"testing"
)

func TestConnectionsPastTheLimitAreRefused(t *testing.T) {
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	l := &capped{TCPListener: tcp, limit: 1}
	defer l.Close()
	accepted := make(chan net.Conn, 2)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			accepted <- conn
		}
	}()
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	for range 2 {
		dial()
		served := <-accepted
		if answer, _ := io.ReadAll(dial()); !strings.HasPrefix(string(answer), "HTTP/1.1 503") {
			t.Errorf("one too many was answered %q", answer)
		}
		// Closing twice gives back one place.
		served.Close()
		served.Close()
	}
}
