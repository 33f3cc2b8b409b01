package sqlstate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/canvassdb/canvass/internal/guard"
)

// database is everything that has one file open. Install replaces it whole.
type database struct {
	path    string
	machine *machine
	log     *writeLog
	readers *pool
	// file is for views, which read pages without SQLite.
	file *os.File
	// doubted is set by a fault, which may have struck after a commit took effect.
	doubted atomic.Bool
	holding holding

	// ctx ends when the database is about to close, and closed when it has.
	ctx       context.Context
	interrupt context.CancelFunc
	closed    chan struct{}

	viewsMu sync.Mutex
	views   map[*View]bool
}

func openDatabase(path string, lim limits) (*database, error) {
	db := &database{
		path: path, log: newWriteLog(path, lim.walFrames), readers: newPool(path),
		closed: make(chan struct{}), views: map[*View]bool{},
	}
	db.ctx, db.interrupt = context.WithCancel(context.Background())
	if err := db.open(lim); err != nil {
		db.close()
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	return db, nil
}

func (db *database) open(lim limits) (err error) {
	if err := finishInstall(db.path); err != nil {
		return err
	}
	if db.file, err = os.OpenFile(db.path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	if err := withPlain(db.path, prepareFile); err != nil {
		return err
	}
	m := &machine{lim: lim, effects: newObserver(lim.feedBytes)}
	if m.w, err = guard.OpenWriter(guard.Options{Path: db.path, Setup: db.log.setup, Observer: m.effects}); err != nil {
		return err
	}
	db.machine = m
	if err := m.load(m.w); err != nil {
		return err
	}
	if _, err := m.lockTable(); err != nil {
		return err
	}
	return db.log.open(m.w)
}

// close needs sole use of db. The writer goes last, and takes the write-ahead log with it.
func (db *database) close() (err error) {
	db.interrupt()
	db.log.writing.Lock()
	db.log.release()
	if db.holding.idle != nil {
		db.holding.idle.Stop()
	}
	db.log.writing.Unlock()
	for v := range db.views {
		v.release()
	}
	db.readers.close()
	db.log.close()
	if db.machine != nil {
		if c := db.machine.w.Conn(); c != nil {
			err = keepLog(c, false)
		}
		err = errors.Join(err, db.machine.w.Close())
	}
	if db.file != nil {
		err = errors.Join(err, db.file.Close())
	}
	close(db.closed)
	return err
}
