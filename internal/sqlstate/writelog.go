package sqlstate

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/guard"
	"github.com/canvassdb/canvass/internal/sqlstate/overlay"
)

// writeLog looks after SQLite's write-ahead log: it knows where the last commit
// ends, for views, and runs checkpoints beside the applier.
type writeLog struct {
	path  string // of the database
	step  int    // frames between checkpoints
	file  *os.File
	index overlay.Index

	// writing is held while the writer is in use. Its holder can call release, to
	// end a batch that was left open.
	writing sync.Mutex
	release func()

	// committing is held during a commit, and guards the fields after it.
	committing sync.Mutex
	frames     int
	mark       overlay.Mark
	markErr    error
	tried      int // frames at the last checkpoint
	caught     int // frames at the last one that had no pin in its way

	// checkpointing is held for the length of a checkpoint.
	checkpointing sync.Mutex
	// pins counts the long read transactions, which no checkpoint should wait for.
	pins atomic.Int32
	// failure is why a checkpoint failed, until that is reported.
	failure atomic.Pointer[error]
	// unsynced is set by a failed sync, until all of the log is in the database.
	unsynced atomic.Bool
}

const (
	// A checkpoint chases the applier for up to passivePasses, until it is within fewFrames.
	passivePasses = 3
	fewFrames     = 128
	// readerPatience is how long it then holds up the applier for reads to end.
	readerPatience = 20 * time.Millisecond
)

func newWriteLog(path string, step int) *writeLog {
	return &writeLog{path: path, step: step, release: func() {}}
}

// setup prepares each connection of the writer. The hook takes the place of
// SQLite's own checkpoints, which would run inside commits.
func (l *writeLog) setup(c *sqlite3.Conn) error {
	c.WALHook(func(_ *sqlite3.Conn, _ string, frames int) error {
		l.note(frames)
		return nil
	})
	if err := keepLog(c, true); err != nil {
		return err
	}
	return c.Exec(fmt.Sprintf(`PRAGMA journal_size_limit = %d; PRAGMA checkpoint_fullfsync = ON`, 2*l.step*overlay.PageSize))
}

// keepLog says whether c leaves the log's file in place if it is the last to
// close. Guard replaces connections at will, and l.file must stay that file.
func keepLog(c *sqlite3.Conn, keep bool) error {
	_, err := c.FileControl("main", sqlite3.FCNTL_PERSIST_WAL, keep)
	return err
}

func (l *writeLog) open(w *guard.Writer) (err error) {
	for _, suffix := range [...]string{"-wal", "-shm"} {
		// Some file systems have no modes to set.
		_ = os.Chmod(l.path+suffix, 0o600)
	}
	if l.file, err = os.OpenFile(l.path+"-wal", os.O_RDWR, 0); err != nil {
		return err
	}
	var busy, frames int64
	_, err = scan(w, `PRAGMA wal_checkpoint(NOOP)`, nil, &busy, &frames)
	if err == nil && frames < 0 {
		err = errors.New("another program is using it")
	}
	l.note(int(frames))
	return err
}

func (l *writeLog) note(frames int) {
	last := l.mark
	l.frames = frames
	if l.mark, l.markErr = overlay.MarkAt(l.file, frames); !l.mark.Follows(last) {
		l.tried, l.caught = 0, 0
	}
}

func (l *writeLog) commit(w *guard.Writer) error {
	l.committing.Lock()
	defer l.committing.Unlock()
	return w.Commit()
}

func (l *writeLog) length() int {
	l.committing.Lock()
	defer l.committing.Unlock()
	return l.frames
}

// checkpointIfDue starts a checkpoint in the background, if the log has grown enough.
func (l *writeLog) checkpointIfDue() {
	l.committing.Lock()
	due := l.frames >= l.tried+l.step
	l.committing.Unlock()
	if due && l.checkpointing.TryLock() {
		go func() {
			defer l.checkpointing.Unlock()
			if err := l.checkpoint(); err != nil && !errors.Is(err, sqlite3.BUSY) {
				l.failure.Store(&err)
			}
		}()
	}
}

// catchUp checkpoints a log that has grown long. Views that follow each other
// closely would otherwise keep it from ever starting again.
func (l *writeLog) catchUp() {
	long := func() bool {
		l.committing.Lock()
		defer l.committing.Unlock()
		return l.frames >= l.caught+2*l.step && l.pins.Load() == 0
	}
	if long() {
		l.checkpointing.Lock()
		defer l.checkpointing.Unlock()
		if long() {
			_ = l.checkpoint()
		}
	}
}

// checkpoint copies the log to the database while the applier goes on, then
// stops it for the little that it added meanwhile: the log starts again only
// when a batch finds all of it copied. A failure loses nothing, and the next
// checkpoint tries again.
func (l *writeLog) checkpoint() error {
	l.committing.Lock()
	if l.tried = l.frames; l.pins.Load() == 0 {
		l.caught = l.frames
	}
	l.committing.Unlock()
	return withPlain(l.path, func(c plain) error {
		if err := keepLog(c.Conn, true); err != nil {
			return err
		}
		if err := c.exec(`PRAGMA checkpoint_fullfsync = ON; PRAGMA schema_version`); err != nil {
			return err
		}
		for range passivePasses {
			_, copied, err := c.WALCheckpoint("main", sqlite3.CHECKPOINT_PASSIVE)
			if err != nil || l.pins.Load() > 0 {
				return err
			}
			// What is being held meanwhile would all be left for the stop.
			l.writing.Lock()
			l.release()
			l.writing.Unlock()
			if l.length()-copied < fewFrames {
				break
			}
		}
		if err := c.BusyTimeout(readerPatience); err != nil {
			return err
		}
		l.writing.Lock()
		defer l.writing.Unlock()
		l.release()
		_, _, err := c.WALCheckpoint("main", sqlite3.CHECKPOINT_RESTART)
		if err == nil {
			l.unsynced.Store(false)
		}
		return err
	})
}

// sync makes the commits so far durable. Whatever has left the log was synced by
// its checkpoint. The system may never write the pages of a failed sync, and yet
// let the next succeed, so only a whole checkpoint makes up for one.
func (l *writeLog) sync() error {
	if l.unsynced.Load() {
		l.checkpointing.Lock()
		defer l.checkpointing.Unlock()
		if err := l.checkpoint(); l.unsynced.Load() {
			return errors.Join(errors.New("the write-ahead log failed to sync, and is not yet checkpointed"), err)
		}
	}
	err := l.file.Sync()
	if err != nil {
		l.unsynced.Store(true)
	}
	return err
}

// CheckpointFailure returns, once, why a checkpoint has failed. Nothing is lost
// by that, but the write-ahead log grows until one succeeds.
func (s *Store) CheckpointFailure() error {
	s.swap.RLock()
	defer s.swap.RUnlock()
	if s.db != nil {
		if err := s.db.log.failure.Swap(nil); err != nil {
			return *err
		}
	}
	return nil
}

func (l *writeLog) close() {
	l.checkpointing.Lock()
	defer l.checkpointing.Unlock()
	if l.file != nil {
		l.file.Close()
	}
}
