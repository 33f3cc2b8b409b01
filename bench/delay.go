package main

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// delayLine runs deliveries in order, each a fixed time after it was put in.
type delayLine struct {
	delay time.Duration
	queue chan delivery
}

type delivery struct {
	due     time.Time
	deliver func()
}

// newDelayLine starts a line, which runs until its queue is closed and empty.
// It waits on a timerfd, since Go's timers may be a millisecond late.
func newDelayLine(delay time.Duration) (*delayLine, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	l := &delayLine{delay: delay, queue: make(chan delivery, 4096)}
	go func() {
		timer := os.NewFile(uintptr(fd), "timer")
		defer timer.Close()
		var fired [8]byte
		for d := range l.queue {
			for wait := time.Until(d.due); wait > 0; wait = time.Until(d.due) {
				if unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}, nil) == nil {
					_, _ = timer.Read(fired[:]) // The loop checks the time.
				}
			}
			d.deliver()
		}
	}()
	return l, nil
}

func (l *delayLine) put(deliver func()) { l.queue <- delivery{time.Now().Add(l.delay), deliver} }

// delayedConn delays every packet sent, to whatever address, so a node that
// has no other socket cannot find a path round the delay. It lasts as long as
// its process.
type delayedConn struct {
	net.PacketConn
	line *delayLine
}

func listenDelayed(oneWay time.Duration) (net.PacketConn, error) {
	line, err := newDelayLine(oneWay)
	if err != nil {
		return nil, err
	}
	conn, err := net.ListenPacket("udp", anyPort)
	return delayedConn{conn, line}, err
}

func (c delayedConn) WriteTo(b []byte, to net.Addr) (int, error) {
	packet := bytes.Clone(b)
	c.line.put(func() { _, _ = c.PacketConn.WriteTo(packet, to) }) // A failure is a lost packet.
	return len(b), nil
}

// relay passes the TCP connections that l accepts to an address, delaying
// each direction, until l is closed.
func relay(ctx context.Context, l net.Listener, to string, oneWay time.Duration) {
	for {
		near, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			far, err := new(net.Dialer).DialContext(ctx, "tcp", to)
			if err != nil {
				near.Close()
				return
			}
			go forward(far, near, oneWay)
			forward(near, far, oneWay)
		}()
	}
}

// forward copies until from ends, and then closes to, which ends the other direction.
func forward(to io.WriteCloser, from io.Reader, oneWay time.Duration) {
	line, err := newDelayLine(oneWay)
	if err != nil {
		to.Close()
		return
	}
	defer close(line.queue)
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		chunk := bytes.Clone(buf[:n])
		line.put(func() { _, _ = to.Write(chunk) }) // The other direction sees a broken connection.
		if err != nil {
			line.put(func() { to.Close() })
			return
		}
	}
}
