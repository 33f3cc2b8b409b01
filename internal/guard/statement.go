package guard

import (
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/pb"
)

// statement is one compiled statement of a user's.
type statement struct {
	*sqlite3.Stmt
	vdbe     int32
	verb     verb
	readOnly bool
	params   int
	cached   bool
	lists    bool // a query that may list our tables
	// careful is set once it has failed halfway, and so needs a savepoint.
	careful bool
}

func (c *conn) cache() map[string]*statement {
	if c.mode == reading {
		return c.queries
	}
	return c.writes
}

func (c *conn) forgetStatements() {
	forget(c.writes)
	forget(c.queries)
}

func forget(cache map[string]*statement) {
	for _, s := range cache {
		s.Close()
	}
	clear(cache)
}

func (c *conn) startStatement(v verb) {
	c.verb, c.refused, c.setsSchema = v, "", v.isDDL()
	c.constraint, c.impatient, c.touched = false, false, false
	c.ticks, c.insertedID = 0, 0
}

// compile returns the first statement of a script, and the rest. The statement
// is nil if there is none; the caller closes it unless it is cached.
func (c *conn) compile(script string) (_ *statement, rest string, _ error) {
	if s := c.cache()[script]; s != nil {
		return s, "", nil
	}
	sql, rest := split(script)
	if s := c.cache()[sql]; s != nil {
		return s, rest, nil
	}
	v := verbOf(sql)
	if why := c.screen(v, sql); why != "" {
		return nil, "", why
	}
	lists := c.mode == reading && mayList(sql)
	stmt, tail, err := c.prepare(v, sql, lists)
	if err != nil || stmt == nil {
		return nil, rest, err
	}
	s := &statement{Stmt: stmt, vdbe: vdbeOf(stmt), verb: v, readOnly: stmt.ReadOnly(), params: stmt.BindCount(), lists: lists}
	if c.mode == reading && !s.readOnly && v != verbExplain {
		stmt.Close()
		return nil, "", errQueryWrites
	}
	if tail != "" {
		// SQLite has the last word on where a statement ends.
		return s, skipEmpty(script[len(sql)-len(tail):]), nil
	}
	// A part of a long script is not kept, because it would keep the whole alive.
	if v == verbRows && len(script) <= maxCachedSQL {
		if len(c.cache()) >= maxCached {
			forget(c.cache())
		}
		s.cached, c.cache()[strings.Clone(sql)] = true, s
	}
	return s, rest, nil
}

func (c *conn) prepare(v verb, sql string, lists bool) (*sqlite3.Stmt, string, error) {
	if lists {
		if hiding, ok := withListings(sql); ok {
			stmt, tail, err := c.prepare(v, hiding, false)
			if _, rejected := asRejection(err); !rejected {
				return stmt, tail, err
			}
		}
	}
	c.startStatement(v)
	stmt, tail, err := c.sqlite.Prepare(sql)
	if err = c.judge(err); err != nil {
		stmt.Close()
		return nil, "", err
	}
	return stmt, tail, nil
}

// runScript runs every statement in one Statement. The last fills in result.
func (c *conn) runScript(slot *pb.Statement, result *pb.Result) error {
	args := newArguments(slot.Args)
	if s := c.cache()[slot.Sql]; s != nil {
		return c.runStatement(s, &args, result)
	}
	if strings.IndexByte(slot.Sql, 0) >= 0 {
		return errNUL
	}
	for script := skipEmpty(slot.Sql); script != ""; {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		if c.mode == writing {
			if err := c.learnSchema(); err != nil {
				return err
			}
		}
		s, rest, err := c.compile(script)
		if err != nil {
			return err
		}
		if script = rest; s == nil {
			continue
		}
		if rest == "" {
			err = c.runStatement(s, &args, result)
		} else {
			err = c.runStatement(s, &args, nil)
		}
		if !s.cached {
			c.finish(s, err == nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// finish closes a statement that is not cached, and follows up a change of schema.
func (c *conn) finish(s *statement, succeeded bool) {
	sql := s.SQL()
	s.Close()
	if c.setsSchema {
		c.schemaChanged(s.verb == verbCreate && anyToken(sql, isVirtual))
		if succeeded {
			c.observer.Schema(sql)
		}
	}
}

// runStatement binds and runs a statement. With a nil result, its rows are dropped.
func (c *conn) runStatement(s *statement, args *arguments, result *pb.Result) error {
	if s.cached {
		c.startStatement(s.verb)
	}
	err := c.bind(s, args)
	if err == nil {
		// What our own SQL and virtual tables leave in these two is never seen.
		c.setChanges(c.changes)
		c.sqlite.SetLastInsertRowID(c.lastID)
		err = c.step(s, result)
	}
	if s.params > 0 {
		_ = s.ClearBindings() // cannot fail
	}
	if err != nil || s.readOnly || s.verb != verbRows {
		return err
	}
	lastID := c.sqlite.LastInsertRowID()
	c.changes = c.sqlite.Changes()
	if result != nil {
		result.RowsAffected = c.changes
		if lastID != c.lastID || lastID == c.insertedID {
			result.LastInsertId = lastID
		}
	}
	c.lastID = lastID
	return nil
}

// step runs a bound statement to its end, and resets it.
func (c *conn) step(s *statement, result *pb.Result) error {
	c.running, c.metered, c.watching = s.vdbe, true, c.mode == writing
	more := s.Step()
	if result != nil && s.Err() == nil {
		describe(s.Stmt, result, more)
	}
	for ; more; more = s.Step() {
		if result != nil && !c.collect(s.Stmt, result) {
			c.refused = c.tooLarge()
			break
		}
	}
	c.metered, c.watching = false, false
	if s.lists && result != nil {
		dropOwnRows(result)
	}
	c.spent += uint64(uint32(s.Status(sqlite3.STMTSTATUS_VM_STEP, true)))
	err := c.judge(s.Err())
	_ = s.Reset() // repeats the step's error
	return err
}
