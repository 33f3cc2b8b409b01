package guard

import (
	"github.com/canvassdb/canvass/internal/pb"
)

// unit is work that is kept or undone as a whole: an atomic transaction, or
// one Statement of another.
type unit struct {
	mark  int // the Observer's
	edits int // of the schema, so far
	// bare is its one statement, if it runs with no savepoint.
	bare *statement
}

// open starts a unit. only is its Statement, if it has just one.
//
// A savepoint copies each page before it is changed, which costs as much as a
// small write. Most failures come before the first change, so a known statement
// runs without one; if it does fail halfway, the batch is run again. A migrate
// transaction has the SQLite transaction to itself, and needs none.
func (r *run) open(only *pb.Statement) (unit, error) {
	u := unit{mark: r.observer.Mark(), edits: r.schema.edits}
	if err := r.learnSchema(); err != nil || r.txn.Body.Migrate {
		return u, err
	}
	if r.hasty && only != nil && !r.schema.virtual {
		if s := r.writes[only.Sql]; s != nil && !s.careful {
			u.bare = s
			return u, nil
		}
	}
	return u, r.control("SAVEPOINT unit")
}

// settle ends a unit whose statements gave err. It returns the reason if the
// unit is rejected, and whether that costs the whole SQLite transaction.
func (r *run) settle(u unit, err error) (why rejection, lost bool, _ error) {
	if err == nil {
		err = r.check()
	}
	if err == nil {
		if u.bare == nil && !r.txn.Body.Migrate {
			err = r.control("RELEASE unit")
		}
		return "", false, err
	}
	why, ok := asRejection(err)
	if !ok {
		return "", false, err
	}
	r.observer.Undo(u.mark)
	switch {
	case r.txn.Body.Migrate, r.sqlite.GetAutocommit():
		return why, true, nil
	case u.bare != nil && r.leftNoTrace(u.bare):
		return why, false, nil
	case u.bare != nil:
		u.bare.careful = true
		return "", false, errRestart
	}
	// Even a single statement needs this: OR FAIL keeps the rows before the failure.
	if err := r.control("ROLLBACK TO unit"); err != nil {
		return "", false, err
	}
	if u.edits != r.schema.edits {
		r.schemaChanged(true)
	}
	return why, false, r.control("RELEASE unit")
}

// leftNoTrace reports whether a statement that failed is sure to have changed nothing.
func (r *run) leftNoTrace(s *statement) bool {
	return s.readOnly || r.constraint && !r.touched && r.checkDeferredKeys() == nil
}

// check finds what is wrong with a unit whose statements all succeeded.
func (r *run) check() error {
	if err := r.learnSchema(); err != nil {
		return err
	}
	if r.schema.virtual {
		if err := r.flushVirtual(); err != nil {
			return err
		}
	}
	if r.txn.Body.Migrate {
		return r.checkAllKeys()
	}
	return r.checkDeferredKeys()
}

// flushVirtual makes FTS5 write out the terms that it holds in memory, as it
// does at any savepoint. Otherwise its rows would depend on the batching.
func (r *run) flushVirtual() error {
	r.startStatement(verbRows)
	r.watching = true
	err := r.exec("SAVEPOINT flush", nil)
	r.watching = false
	if err := r.judge(err); err != nil {
		return err
	}
	return r.control("RELEASE flush")
}
