package guard

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
	"github.com/ncruces/go-sqlite3/ext/rtree"
)

// mode says whose SQL is running.
type mode uint8

const (
	trusted mode = iota // our own
	writing             // a transaction's
	reading             // a query's
)

// conn is one SQLite connection with every guard installed.
type conn struct {
	engine
	meter
	watcher
	sqlite *sqlite3.Conn
	heap   int64
	broken bool  // a panic left SQLite in an unknown state
	fault  error // an I/O error that has not been reported yet

	own     map[string]*sqlite3.Stmt
	writes  map[string]*statement
	queries map[string]*statement
	schema  schema

	// What the running transaction or query sees.
	mode    mode
	ctx     context.Context
	txn     Txn
	dice    dice
	changes int64 // changes()
	lastID  int64 // last_insert_rowid()
	room    int   // bytes left for returned rows

	// What is known of the running statement.
	verb       verb
	refused    rejection // why the authorizer or a hook stopped it
	constraint bool      // it failed on a constraint
	asserts    bool      // it calls assert()
	setsSchema bool      // it changes the schema or user_version
}

// lockPatience is how long a connection waits for a lock. The last one to close
// holds the whole file while it copies the write-ahead log, which may be as
// large as an import.
const lockPatience = time.Minute

func openConn(o Options, readOnly bool, heap int64) (_ *conn, err error) {
	c := &conn{
		heap:    heap,
		ctx:     context.Background(),
		own:     map[string]*sqlite3.Stmt{},
		writes:  map[string]*statement{},
		queries: map[string]*statement{},
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("open %s: %w", o.Path, c.local(err))
			c.close()
		}
	}()
	defer c.rescue(&err)

	uri, err := fileURI(o, readOnly)
	if err != nil {
		return nil, err
	}
	if c.sqlite, err = sqlite3.OpenContext(sqlite3.WithMaxMemory(context.Background(), heap), uri); err != nil {
		return nil, err
	}
	// This comes first, since installing the guards reads the file.
	if err := c.sqlite.BusyTimeout(lockPatience); err != nil {
		return nil, err
	}
	if err := c.installGuards(o.Observer); err != nil {
		return nil, err
	}
	if o.Setup != nil {
		if err := o.Setup(c.sqlite); err != nil {
			return nil, err
		}
	}
	if err := c.configure(o, readOnly); err != nil {
		return nil, err
	}
	if !readOnly {
		if err := c.calibrate(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func fileURI(o Options, readOnly bool) (string, error) {
	query := url.Values{}
	path := o.Path
	if o.VFS != "" {
		query.Set("vfs", o.VFS)
	} else {
		abs, err := filepath.Abs(path)
		if err != nil {
			return "", err
		}
		path = "/" + strings.TrimPrefix(filepath.ToSlash(abs), "/")
		if filepath.VolumeName(abs) != "" {
			path = filepath.ToSlash(abs)
		}
	}
	if readOnly {
		query.Set("mode", "ro")
	}
	return "file:" + (&url.URL{Path: path}).EscapedPath() + "?" + query.Encode(), nil
}

func (c *conn) installGuards(observer Observer) error {
	if err := errors.Join(fts5.Register(c.sqlite), rtree.Register(c.sqlite)); err != nil {
		return err
	}
	if err := c.attach(c.sqlite); err != nil {
		return err
	}
	c.mendUnfetch()
	c.watchFaults()
	c.watchHeap()
	c.watchRows(observer)
	c.meterWork()
	c.meterFunctions()
	c.tameClock()
	c.refuseUnportable()
	c.slots = nil
	return errors.Join(c.err, c.addFunctions(), c.sqlite.SetAuthorizer(c.authorize))
}

func (c *conn) configure(o Options, readOnly bool) error {
	for _, option := range []sqlite3.DBConfig{
		sqlite3.DBCONFIG_DEFENSIVE,
		sqlite3.DBCONFIG_ENABLE_FKEY,
		sqlite3.DBCONFIG_ENABLE_QPSG, // plans do not depend on the arguments
		sqlite3.DBCONFIG_DQS_DML,
		sqlite3.DBCONFIG_DQS_DDL,
		sqlite3.DBCONFIG_TRUSTED_SCHEMA, // the authorizer sees into views and triggers
	} {
		if _, err := c.sqlite.Config(option, true); err != nil {
			return err
		}
	}
	c.sqlite.Limit(sqlite3.LIMIT_LENGTH, MaxValue)
	c.sqlite.Limit(sqlite3.LIMIT_SQL_LENGTH, MaxValue)
	c.sqlite.Limit(sqlite3.LIMIT_EXPR_DEPTH, maxExprDepth)
	c.sqlite.Limit(sqlite3.LIMIT_TRIGGER_DEPTH, maxTriggerDepth)
	c.sqlite.Limit(sqlite3.LIMIT_COMPOUND_SELECT, maxCompound)

	cache, journal := readerCacheKiB, ""
	if !readOnly {
		cache = writerCacheKiB
		if o.VFS == "" {
			journal = "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
		}
	}
	return c.sqlite.Exec(fmt.Sprintf("%s PRAGMA cache_size=-%d; SELECT 1 FROM sqlite_master LIMIT 1", journal, cache))
}

// close releases the connection, whatever state it is in.
func (c *conn) close() (err error) {
	if c.sqlite == nil {
		return nil
	}
	if c.ExtEnv != nil && c.broken && c.unwound() {
		// The library closes only the files of a connection whose stack is not unwound.
		*c.X__stack_pointer()--
	}
	if !c.broken {
		c.forgetStatements()
		for _, stmt := range c.own {
			stmt.Close()
		}
	}
	db := c.sqlite
	c.sqlite = nil
	return db.Close()
}

// bloated reports whether the connection should be replaced before it idles.
func (c *conn) bloated(readOnly bool) bool {
	if readOnly {
		return c.heap != usualHeap || len(c.Buf) > idleHeap
	}
	return c.heap != usualHeap || len(c.Buf) > idleHeap+writerCacheKiB<<10
}

// enter starts running a user's SQL, and leave ends that.
func (c *conn) enter(ctx context.Context, m mode, room int) {
	c.ctx, c.mode, c.room, c.fault = ctx, m, room, nil
	c.changes, c.lastID = 0, 0
}

func (c *conn) leave() {
	c.ctx, c.mode, c.txn = context.Background(), trusted, Txn{}
	c.metered, c.watching = false, false
}
