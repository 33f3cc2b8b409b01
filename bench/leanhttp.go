package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/canvassdb/canvass/internal/bench"
)

// keyWidth is the digits in the largest key. Shorter ones are padded, so that
// every request has one length.
const keyWidth = 8

// leanClient writes over HTTP as wrk does: on one connection, patching one
// prepared request and parsing little. net/http's client costs about as much as
// a server, and would take that from the cores that the servers run on.
type leanClient struct {
	addr     string
	workload bench.Workload
	// proof lists what an answer's body must hold for the write to count.
	proof [][]byte

	request    []byte
	key, value []byte // parts of request

	conn net.Conn
	in   *bufio.Reader
}

func newLeanClient(url string, w bench.Workload, proof ...string) *leanClient {
	c := &leanClient{addr: strings.TrimPrefix(url, "http://"), workload: w}
	for _, p := range proof {
		c.proof = append(c.proof, []byte(p))
	}
	head, tail := fmt.Sprintf("[[%q,", w.SQL), "]]"
	if w.Size > 0 {
		tail = `,"` + strings.Repeat(" ", w.Size) + `"]]`
	}
	c.request = fmt.Appendf(nil,
		"POST /db/execute HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s%*d%s",
		c.addr, len(head)+keyWidth+len(tail), head, keyWidth, 0, tail)
	rest := c.request[len(c.request)-len(tail)-keyWidth:]
	c.key, c.value = rest[:keyWidth], rest[keyWidth+len(`,"`):][:w.Size]
	return c
}

// write is a bench.Writer. The connection closes when the first call's ctx ends.
func (c *leanClient) write(ctx context.Context, n int64) error {
	if c.conn == nil {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.addr)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		c.conn, c.in = conn, bufio.NewReader(conn)
	}
	for i := len(strconv.AppendInt(c.key[:0], c.workload.Key(n), 10)); i < keyWidth; i++ {
		c.key[i] = ' '
	}
	bench.FillValue(c.value)
	_, err := c.conn.Write(c.request)
	if err == nil {
		err = readAnswer(c.in, c.proof)
	}
	if err != nil {
		c.conn.Close()
		c.conn = nil
	}
	return err
}

// readAnswer reads one answer, and fails unless it is a 200 that holds every proof.
func readAnswer(in *bufio.Reader, proof [][]byte) error {
	line, err := in.ReadSlice('\n')
	ok, length := bytes.HasPrefix(line, []byte("HTTP/1.1 200 ")), -1
	for err == nil && len(line) > len("\r\n") {
		if digits, found := bytes.CutPrefix(line, []byte("Content-Length:")); found {
			if length, err = strconv.Atoi(string(bytes.TrimSpace(digits))); err != nil {
				break
			}
		}
		line, err = in.ReadSlice('\n')
	}
	if err != nil {
		return err
	}
	if length < 0 {
		return errors.New("an answer has no Content-Length")
	}
	body, err := in.Peek(length)
	if err != nil {
		return err
	}
	for _, p := range proof {
		ok = ok && bytes.Contains(body, p)
	}
	if !ok {
		return fmt.Errorf("a write was not committed: %s", body)
	}
	_, err = in.Discard(length)
	return err
}
