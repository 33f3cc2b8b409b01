package sqlstate

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/canvassdb/canvass/internal/guard"
	"github.com/canvassdb/canvass/internal/pb"
)

// readerIdle is how long an unused connection stays open, at least.
const readerIdle = 5 * time.Second

// pool holds read-only connections, opened when needed and closed when idle.
type pool struct {
	path string
	// Users' queries and our own lookups take turns apart, so that slow
	// queries cannot hold up the delivery of outcomes.
	userTurns, ownTurns chan struct{}

	mu   sync.Mutex
	idle []*guard.Reader
	// unused is how many at the start of idle have not been taken since the timer was set.
	unused int
	timer  *time.Timer
}

func newPool(path string) *pool {
	return &pool{
		path:      path,
		userTurns: make(chan struct{}, min(max(runtime.GOMAXPROCS(0), 4), 16)),
		ownTurns:  make(chan struct{}, 2),
	}
}

func (p *pool) get() (*guard.Reader, error) {
	p.mu.Lock()
	if n := len(p.idle) - 1; n >= 0 {
		r := p.idle[n]
		p.idle[n], p.idle, p.unused = nil, p.idle[:n], min(p.unused, n)
		p.mu.Unlock()
		return r, nil
	}
	p.mu.Unlock()
	return guard.OpenReader(guard.Options{Path: p.path})
}

func (p *pool) put(r *guard.Reader) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, r)
	if p.timer == nil {
		p.unused, p.timer = len(p.idle), time.AfterFunc(readerIdle, p.sweep)
	}
}

func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(p.unused)
	p.unused, p.timer = len(p.idle), nil
	if len(p.idle) > 0 {
		p.timer = time.AfterFunc(readerIdle, p.sweep)
	}
}

func (p *pool) drop(n int) {
	for _, r := range p.idle[:n] {
		r.Close()
	}
	p.idle = append([]*guard.Reader(nil), p.idle[n:]...)
}

// close needs every connection to have been put back.
func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
	}
	p.drop(len(p.idle))
	p.unused = 0
}

// query calls do with a connection, once it is the caller's turn.
func (p *pool) query(ctx context.Context, do func(*guard.Reader) error) error {
	select {
	case p.userTurns <- struct{}{}:
		defer func() { <-p.userTurns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	r, err := p.get()
	if err != nil {
		return err
	}
	defer p.put(r)
	return do(r)
}

// begin returns a connection that will see one snapshot, from its first read until end.
func (p *pool) begin() (*guard.Reader, error) {
	r, err := p.get()
	if err != nil {
		return nil, err
	}
	if err := r.Own(`BEGIN`, nil); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (p *pool) end(r *guard.Reader) {
	if r.Own(`ROLLBACK`, nil) != nil {
		r.Close()
		return
	}
	p.put(r)
}

// readOwn reads our own tables, from one snapshot.
func (s *Store) readOwn(do func(querier) error) error {
	return s.use(context.Background(), func(_ context.Context, db *database) error {
		db.readers.ownTurns <- struct{}{}
		defer func() { <-db.readers.ownTurns }()
		r, err := db.readers.begin()
		if err != nil {
			return err
		}
		defer db.readers.end(r)
		return do(r)
	})
}

// Query runs read-only statements on one snapshot of the committed state. A
// statement's failure is in its result, and does not stop the rest.
func (s *Store) Query(ctx context.Context, stmts []*pb.Statement) (results []*pb.Result, err error) {
	err = s.use(ctx, func(ctx context.Context, db *database) error {
		return db.readers.query(ctx, func(r *guard.Reader) (err error) {
			results, err = r.Query(ctx, stmts)
			return err
		})
	})
	return results, err
}

// ReadOnly reports whether every statement in sql only reads (and does not call
// assert()), judged against the committed schema without running it. SQL that
// does not compile is not read-only.
func (s *Store) ReadOnly(ctx context.Context, sql string) (readOnly bool, err error) {
	err = s.use(ctx, func(ctx context.Context, db *database) error {
		return db.readers.query(ctx, func(r *guard.Reader) (err error) {
			readOnly, err = r.ReadOnly(sql)
			return err
		})
	})
	return readOnly, err
}
