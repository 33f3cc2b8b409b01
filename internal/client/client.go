// Package client calls a node over HTTP. Its methods mirror those of
// canvass.Node and canvass.Cluster, with the same types and errors, and carry
// every value exactly. It never resends a write.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// Failures that only a remote caller meets, for errors.Is.
var (
	// ErrNoNode means that no connection was made, so nothing was sent.
	ErrNoNode = errors.New("no node answers")
	// ErrUnknownOutcome means that a write was sent and no answer came back. It may have been stored.
	ErrUnknownOutcome = errors.New("outcome unknown")
	// ErrUnauthorized means that credentials are missing or wrong, or lack a right.
	ErrUnauthorized = wire.ErrUnauthorized
)

// Options holds what a URL cannot.
type Options struct {
	// Token is a bearer token. A user and password go in the URL instead.
	Token string
	// CAFile is a PEM file of the certificates to trust, in place of the system's.
	CAFile string
}

// Client calls one cluster of one node. It is safe for concurrent use.
type Client struct {
	http *http.Client
	// base has no credentials, so it may be shown.
	base   string
	prefix string
	user   *url.Userinfo
	token  string
}

// New makes a client of the node at rawURL, which may be a bare HOST:PORT. An
// empty cluster is the one that the node entered first. New sends nothing.
func New(rawURL, cluster string, o Options) (*Client, error) {
	if !strings.Contains(rawURL, "://") {
		rawURL = "http://" + rawURL
	}
	u, err := url.Parse(rawURL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The URL is not repeated, since it may hold a password.
		return nil, wire.Invalid("the node's URL must look like http://HOST:PORT or https://USER:PASSWORD@HOST:PORT")
	}
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 1024,
		// Shorter than the node's, so that a write is not sent on a connection that it is closing.
		IdleConnTimeout:    time.Minute,
		DisableCompression: true,
	}
	if o.CAFile != "" {
		if transport.TLSClientConfig, err = trust(o.CAFile); err != nil {
			return nil, err
		}
	}
	c := &Client{
		http: &http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		base:  u.Scheme + "://" + u.Host + strings.TrimRight(u.EscapedPath(), "/"),
		user:  u.User,
		token: o.Token,
	}
	return c.Cluster(cluster), nil
}

func trust(caFile string) (*tls.Config, error) {
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("CA file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, wire.Invalid("CA file %s holds no PEM certificate", caFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// Cluster returns a client of another cluster on the same node, sharing c's connections.
func (c *Client) Cluster(name string) *Client {
	other := *c
	other.prefix = ""
	if name != "" {
		other.prefix = "/clusters/" + url.PathEscape(name)
	}
	return &other
}

// URL is the node's, without credentials.
func (c *Client) URL() string { return c.base }

// Close drops idle connections.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// call is one request.
type call struct {
	method string
	path   string
	query  url.Values
	body   io.Reader
	// stores marks a request that may store a transaction.
	stores bool
}

func get(path string, query url.Values) call {
	return call{method: http.MethodGet, path: path, query: query}
}

// change makes a call that may store something, with body as JSON unless it is nil.
func change(method, path string, body any) call {
	r := call{method: method, path: path, query: url.Values{}, stores: true}
	if body != nil {
		data, _ := json.Marshal(body) // Request types hold only strings and numbers.
		r.body = bytes.NewReader(data)
	}
	return r
}

// open sends r, and returns an answer whose status is 200.
func (c *Client) open(ctx context.Context, r call) (*http.Response, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, r.method, c.base+c.prefix+r.path+"?exact&"+r.query.Encode(), r.body)
	if err != nil {
		return nil, err
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	} else if c.user != nil {
		password, _ := c.user.Password()
		req.SetBasicAuth(c.user.Username(), password)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, c.lost(ctx, r, err)
	}
	if resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		return nil, c.refusal(r, resp)
	}
	return resp, nil
}

// do sends r and decodes the answer into out.
func (c *Client) do(ctx context.Context, r call, out any) error {
	resp, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return c.lost(ctx, r, err)
	}
	if err := json.Unmarshal(data, out); err != nil {
		return fmt.Errorf("%s does not answer like a Canvass node: %w", c.base, err)
	}
	return nil
}

// refusal explains a status other than 200.
func (c *Client) refusal(r call, resp *http.Response) error {
	data, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	var e wire.Error
	switch {
	case json.Unmarshal(data, &e) == nil && e.Kind != "":
		return e.Decode()
	case bytes.Contains(data, []byte("HTTP request to an HTTPS server")):
		return wire.Errorf(ErrNoNode, "the node at %s serves TLS; use https://", c.base)
	case r.stores && resp.StatusCode >= 500:
		// A proxy may have given up after passing the write on.
		return wire.Errorf(ErrUnknownOutcome, "%s answered %s%s", c.base, resp.Status, mayBeStored)
	default:
		return fmt.Errorf("%s does not answer like a Canvass node: %s", c.base, resp.Status)
	}
}

const mayBeStored = "; the write may have been stored, so check with canvass txn list before sending it again"

// lost explains a request that got no whole answer.
func (c *Client) lost(ctx context.Context, r call, err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "dial" && ctx.Err() == nil {
		return wire.Errorf(ErrNoNode, "no node answers at %s (%v); start one with canvass serve, or give another URL", c.base, e.Err)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return wire.Errorf(ErrNoNode, "the certificate of %s is not trusted (%v); give its CA file", c.base, err)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return wire.Errorf(ErrNoNode, "the node at %s does not serve TLS; use http://", c.base)
	}
	switch {
	case r.stores:
		return wire.Errorf(errors.Join(ErrUnknownOutcome, ctx.Err()), "no answer from %s (%v)%s", c.base, err, mayBeStored)
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return fmt.Errorf("lost the connection to %s: %w", c.base, err)
	}
}

const (
	// maxWait is the longest that a node will wait in one request.
	maxWait = 24 * time.Hour
	// grace is how long past a deadline the node's answer is awaited.
	grace = 5 * time.Second
)

// timed is do for a request in which the node waits, for as long as ctx allows
// and at most longest, which is passed in the parameter param. The node keeps
// the deadline, since only its answer says how things stood at that moment.
func (c *Client) timed(ctx context.Context, r call, param string, longest time.Duration, out any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if deadline, ok := ctx.Deadline(); ok {
		longest = max(min(longest, time.Until(deadline)), time.Millisecond)
		caller := ctx
		late, cancel := context.WithDeadline(context.WithoutCancel(caller), deadline.Add(grace))
		defer cancel()
		defer context.AfterFunc(caller, func() {
			if errors.Is(caller.Err(), context.Canceled) {
				cancel()
			}
		})()
		ctx = late
	}
	r.query.Set(param, longest.String())
	return c.do(ctx, r, out)
}
