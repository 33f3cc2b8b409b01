// Package sqldriver is a database/sql driver for Canvass, on a node in the same
// process or over HTTP:
//
//	db := sql.OpenDB(sqldriver.Connector(cluster))
//	db, err := sql.Open("canvass", "http://127.0.0.1:4001?level=tentative&queue")
//
// A write that returns no error has committed. Otherwise errors.Is tells
// [canvass.ErrRejected], [canvass.ErrNoMajority] (nothing was stored) and
// [canvass.ErrPending] (stored, so do not send it again) apart. The driver never
// resends a write, nor lets database/sql do so.
//
// # Transactions
//
// A Tx collects its writes and sends them at Commit as one atomic transaction.
// Nothing runs before that, so a Tx cannot read, and the results of its Exec
// calls can be read only after Commit. Put the condition in the SQL instead:
//
//	tx.Exec("UPDATE stock SET qty = qty - 1 WHERE item = ? AND qty > 0", item)
//	tx.Exec("SELECT assert(changes() = 1, 'sold out')")
//
// Outside a Tx, Query runs a write with RETURNING and gives its rows.
//
// # Values
//
// Arguments are positional, or named with [sql.Named]. Values come back as they
// are stored, so a time is text: scan it with [Time].
//
// # URL parameters
//
//	cluster=NAME  a cluster other than the node's first
//	level=L       none (the default), tentative or linearizable; see [Level]
//	queue         see [Queue]
//	timeout=D     see [Timeout]
//	token=T       a bearer token; a user and password go before the host
//	ca=FILE       the certificates to trust, for https
package sqldriver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/client"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

func init() { sql.Register("canvass", Driver{}) }

// ErrUnknownOutcome marks a write that was sent over HTTP and got no answer. It
// may have been stored. Sending it again is safe only under a Key; see [WithWrite].
var ErrUnknownOutcome = client.ErrUnknownOutcome

// DefaultTimeout is the default of [Timeout].
const DefaultTimeout = 30 * time.Second

// cluster is what the driver needs of a *canvass.Cluster, or of a client of one.
type cluster interface {
	Execute(ctx context.Context, w canvass.Write) (*canvass.Txn, error)
	Submit(ctx context.Context, w canvass.Write) (*canvass.Txn, error)
	Query(ctx context.Context, level canvass.Level, sql string, args ...any) (*canvass.Result, error)
	ReadOnly(ctx context.Context, sql string) (bool, error)
}

type connector struct {
	cluster cluster
	level   canvass.Level
	queue   bool
	timeout time.Duration
}

// Option configures a [Connector].
type Option func(*connector)

// Level sets how fresh reads must be. The default is [canvass.Local].
func Level(level canvass.Level) Option { return func(c *connector) { c.level = level } }

// Queue stores writes also while the node is cut off. Those fail with a
// [*canvass.PendingError], which names the transaction and holds its tentative results.
func Queue() Option { return func(c *connector) { c.queue = true } }

// Timeout bounds the wait for a write's outcome when its context has no deadline.
func Timeout(d time.Duration) Option { return func(c *connector) { c.timeout = d } }

// Connector connects to a cluster of a node in this process, for [sql.OpenDB].
// Closing the DB leaves the node open.
func Connector(c *canvass.Cluster, options ...Option) driver.Connector {
	conn := &connector{cluster: c, level: canvass.Local, timeout: DefaultTimeout}
	for _, option := range options {
		option(conn)
	}
	return conn
}

func (c *connector) Connect(context.Context) (driver.Conn, error) { return &conn{connector: c}, nil }

func (c *connector) Driver() driver.Driver { return Driver{} }

// Close is called by sql.DB.Close.
func (c *connector) Close() error {
	if remote, ok := c.cluster.(*client.Client); ok {
		return remote.Close()
	}
	return nil
}

// Driver is registered as "canvass".
type Driver struct{}

// Open implements [driver.Driver].
func (d Driver) Open(dsn string) (driver.Conn, error) {
	c, err := d.OpenConnector(dsn)
	if err != nil {
		return nil, err
	}
	return c.Connect(context.Background())
}

// OpenConnector implements [driver.DriverContext]. It sends nothing.
func (Driver) OpenConnector(dsn string) (driver.Connector, error) {
	address, rawQuery, _ := strings.Cut(dsn, "?")
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, errors.New("canvass: the URL's parameters are malformed")
	}
	c := &connector{level: canvass.Local, timeout: DefaultTimeout}
	for name := range query {
		if err := c.set(name, query.Get(name)); err != nil {
			return nil, fmt.Errorf("canvass: URL parameter %q: %w", name, err)
		}
	}
	if c.cluster, err = client.New(address, query.Get("cluster"), client.Options{Token: query.Get("token"), CAFile: query.Get("ca")}); err != nil {
		return nil, fmt.Errorf("canvass: %w", err)
	}
	return c, nil
}

func (c *connector) set(name, value string) (err error) {
	switch name {
	case "cluster", "token", "ca":
	case "level":
		c.level, err = wire.ParseLevel(value)
	case "queue":
		if c.queue = true; value != "" {
			c.queue, err = strconv.ParseBool(value)
		}
	case "timeout":
		if c.timeout, err = time.ParseDuration(value); err == nil && c.timeout <= 0 {
			err = errors.New("it must be longer than zero")
		}
	default:
		err = errors.New("unknown; there are cluster, level, queue, timeout, token and ca")
	}
	return err
}

type writeKey struct{}

// WithWrite returns a context that gives w's options, such as Priority, Key and
// Lock, to an Exec, a Query that writes, or a BeginTx. Its Statements and
// Separate are ignored.
func WithWrite(ctx context.Context, w canvass.Write) context.Context {
	return context.WithValue(ctx, writeKey{}, w)
}
