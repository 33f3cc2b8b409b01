package mesh

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"time"
)

// Each end writes its frames on one QUIC stream, each after its length in four
// big-endian bytes. A length with the top bit set is the last: it brings the
// reason for closing. That goes in line because closing a QUIC connection
// discards what the peer has not yet read.
const (
	prefixSize = 4
	goodbyeBit = 1 << 31

	directLimit = 4 << 10 // frames up to this size can skip the queue
	readBuffer  = 4 << 10
	writeBuffer = 16 << 10
	queueCost   = 32 // counted for each queued frame, so that empty ones are bounded too
)

func goodbye(reason string) []byte {
	reason = clip(reason)
	return append(binary.BigEndian.AppendUint32(nil, goodbyeBit|uint32(len(reason))), reason...)
}

// Send queues a frame, whose bytes must not change afterwards. It never blocks.
// A frame over MaxFrame, or a queue over MaxQueue, ends the link.
func (l *Link) Send(frame []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.err != nil:
	case len(frame) > MaxFrame:
		err := oversized(len(frame), MaxFrame)
		l.end(err, err.Error(), 0)
	case l.queued+len(frame) > MaxQueue:
		l.end(errOverflow, errOverflow.Error(), 0)
	case !l.sendDirect(frame):
		l.queue = append(l.queue, frame)
		l.queued += len(frame) + queueCost
		l.startWriter()
	}
}

// Queued is about how many bytes wait to be sent, for senders that pace themselves.
func (l *Link) Queued() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.queued
}

func oversized(size, limit int) error {
	return fmt.Errorf("a frame of %d bytes is over the limit of %d KiB", size, limit>>10)
}

// sendDirect spares a small frame the hand-off to another goroutine.
func (l *Link) sendDirect(frame []byte) bool {
	if l.writing || len(frame) > directLimit {
		return false
	}
	l.scratch = append(binary.BigEndian.AppendUint32(l.scratch[:0], uint32(len(frame))), frame...)
	return l.out.TryWriteAll(l.scratch) == nil
}

func (l *Link) startWriter() {
	if !l.writing {
		l.writing = true
		l.mesh.wg.Go(l.drain)
	}
}

// drain writes the queue out, and ends when it is empty. Once it has failed or
// said goodbye, l.writing stays set and nothing more is written.
func (l *Link) drain() {
	w := bufio.NewWriterSize(l.out, writeBuffer)
	for written := 0; ; {
		l.mu.Lock()
		frames, last := l.queue, l.goodbye
		l.queue, l.queued = nil, l.queued-written
		idle := len(frames) == 0 && last == nil
		l.writing = !idle
		l.mu.Unlock()
		if idle {
			return
		}
		written = 0
		for i, frame := range frames {
			// The writer keeps its first error for Flush.
			_, _ = w.Write(binary.BigEndian.AppendUint32(w.AvailableBuffer(), uint32(len(frame))))
			_, _ = w.Write(frame)
			frames[i] = nil
			if written += len(frame) + queueCost; written >= writeBuffer {
				l.mu.Lock()
				l.queued, written = l.queued-written, 0
				l.mu.Unlock()
			}
		}
		_, _ = w.Write(last)
		if err := w.Flush(); err != nil {
			l.abort(explain(err))
			return
		}
		if last != nil {
			_ = l.out.Close()
			return
		}
	}
}

// receive hands frames to the handler until the link has ended.
func (l *Link) receive() {
	r := bufio.NewReaderSize(l.in, readBuffer)
	prefix := make([]byte, prefixSize)
	for !isClosed(l.done) {
		if _, err := io.ReadFull(r, prefix); err != nil {
			l.abort(explain(err))
			return
		}
		size := binary.BigEndian.Uint32(prefix)
		if size&goodbyeBit != 0 {
			l.hearGoodbye(r, size&^goodbyeBit)
			return
		}
		frame, err := l.readFrame(r, int(size))
		if err != nil {
			l.abort(explain(err))
			return
		}
		if !isClosed(l.done) {
			l.mesh.handler.Frame(l, frame)
		}
	}
}

func (l *Link) readFrame(r io.Reader, size int) ([]byte, error) {
	if size > MaxFrame {
		return nil, oversized(size, MaxFrame)
	}
	if size > MaxStrangerFrame && !l.awaitTrust() {
		return nil, fmt.Errorf("%w for a peer not known as a member", oversized(size, MaxStrangerFrame))
	}
	if size <= readBuffer || isClosed(l.trusted) {
		frame := make([]byte, size)
		_, err := io.ReadFull(r, frame)
		return frame, err
	}
	// A stranger gets memory only for the bytes that it really sends.
	frame, err := io.ReadAll(io.LimitReader(r, int64(size)))
	if err == nil && len(frame) < size {
		err = io.ErrUnexpectedEOF
	}
	return frame, err
}

// awaitTrust gives a handler that works on another goroutine time to act on the
// frames before this one.
func (l *Link) awaitTrust() bool {
	select {
	case <-l.trusted:
	case <-l.done:
	case <-time.After(strangerGrace):
	}
	return isClosed(l.trusted)
}

func (l *Link) hearGoodbye(r io.Reader, size uint32) {
	reason := make([]byte, min(size, maxReason))
	n, _ := io.ReadFull(r, reason)
	var linger time.Duration
	if l.streams.Load() > 0 {
		linger = l.flushTime() // the goodbye may have overtaken a last reply
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end(closedByPeer(string(reason[:n])), "", linger)
}
