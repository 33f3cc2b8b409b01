package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/canvassdb/canvass/internal/pb"
)

// maxBudget keeps a budget within SQLite's 32-bit count of steps.
const maxBudget = 1 << 31

// errRestart means that the SQLite transaction must be rolled back, and that
// the run has noted in its lesson why.
var errRestart = errors.New("transaction must restart")

// lesson is what is known of a transaction from runs that were rolled back.
type lesson struct {
	// outcome is the rejection of an atomic transaction.
	outcome *pb.Outcome
	// failed holds the Statements that are not to be run again.
	failed map[int]failure
	// early counts the interrupts that came under budget.
	early int
	// fresh asks for a fresh connection with the whole heap.
	fresh bool
}

type failure struct {
	why   rejection
	spent uint64
}

// run is one attempt at one transaction.
type run struct {
	*conn
	lesson *lesson
	// hasty allows a statement to run with no savepoint.
	hasty   bool
	outcome *pb.Outcome
	spare   *pb.Result // allocated together with the outcome
	slot    int        // the running Statement
	line    uint64     // its line, in an import
	redo    uint64     // the price of running the earlier Statements again
}

func (t *Txn) atomic() bool { return t.Body.Atomic || t.Body.Migrate || t.More != nil }

// attempt runs t in the open SQLite transaction. After an error, that
// transaction must be rolled back.
func (c *conn) attempt(ctx context.Context, t Txn, l *lesson, hasty bool) (*pb.Outcome, error) {
	// Most transactions have one result: allocate everything at once.
	memory := &struct {
		outcome pb.Outcome
		results [1]*pb.Result
		result  pb.Result
	}{}
	memory.outcome.Results = memory.results[:0]
	r := run{conn: c, lesson: l, hasty: hasty, outcome: &memory.outcome, spare: &memory.result}

	c.enter(ctx, writing, MaxWriteResult)
	c.txn = t
	c.budget, c.spent = min(cmp.Or(t.Body.Budget, DefaultBudget), maxBudget), 0
	c.patience = 1 << (2 * min(l.early, 30))
	mark := c.observer.Mark()

	err := r.all()
	if err != nil {
		c.observer.Undo(mark)
		err = r.learn(err, t.atomic())
	}
	c.leave()
	return r.outcome, err
}

func (r *run) all() (err error) {
	defer r.rescue(&err)
	if err := r.learnSchema(); err != nil {
		return err
	}
	if r.txn.atomic() {
		return r.together()
	}
	return r.apart()
}

// learn turns an error that a further attempt can get past into errRestart.
func (r *run) learn(err error, atomic bool) error {
	var exhausted exhaustion
	switch {
	case errors.Is(err, errEarly):
		r.lesson.early++
	case !errors.As(err, &exhausted):
		return err
	case r.heap != MaxHeap:
		r.lesson.fresh = true
	case atomic:
		r.rejectAll(rejection(exhausted))
		r.lesson.outcome = r.outcome
	default:
		// Each restart is costly, so the Statements that follow fail with this one.
		for slot := r.slot; slot < len(r.txn.Body.Statements); slot++ {
			r.lesson.note(slot, failure{why: rejection(exhausted)})
		}
	}
	return errRestart
}

func (l *lesson) note(slot int, f failure) {
	if l.failed == nil {
		l.failed = map[int]failure{}
	}
	l.failed[slot] = f
}

func (r *run) newResult() *pb.Result {
	result := r.spare
	if r.spare = nil; result == nil {
		result = &pb.Result{}
	}
	r.outcome.Results = append(r.outcome.Results, result)
	return result
}

// together runs an atomic transaction.
func (r *run) together() error {
	stmts := r.txn.Body.Statements
	var only *pb.Statement
	if len(stmts) == 1 && r.txn.More == nil {
		only = stmts[0]
	}
	u, err := r.open(only)
	if err != nil {
		return err
	}
	if r.txn.More != nil {
		err = r.parts()
	} else {
		err = r.each(stmts)
	}
	why, lost, err := r.settle(u, err)
	if err != nil {
		return err
	}
	if r.outcome.State = pb.Outcome_COMMITTED; why != "" {
		r.rejectAll(why)
	}
	if lost {
		r.lesson.outcome = r.outcome
		return errRestart
	}
	return nil
}

// rejectAll puts the reason in place of the last result.
func (r *run) rejectAll(why rejection) {
	if r.line != 0 {
		why = rejection(fmt.Sprintf("line %d: %s", r.line, why))
	}
	if len(r.outcome.Results) == 0 {
		r.newResult()
	}
	r.outcome.Results[len(r.outcome.Results)-1] = &pb.Result{Error: string(why)}
	r.outcome.State, r.outcome.Error = pb.Outcome_REJECTED, string(why)
}

func (r *run) each(stmts []*pb.Statement) error {
	for slot, s := range stmts {
		if s.GetSql() == "" {
			continue
		}
		r.dice.reset(r.txn.Body.Seed, 0, slot, false)
		if err := r.runScript(s, r.newResult()); err != nil {
			return err
		}
	}
	return nil
}

// parts runs an import.
func (r *run) parts() error {
	total := r.newResult()
	for part := 0; ; part++ {
		r.line = 0
		stmts, lines, err := r.txn.More(part)
		if err != nil {
			return fmt.Errorf("read part %d: %w", part, err)
		}
		if len(stmts) == 0 {
			return nil
		}
		r.spent = 0
		for slot, s := range stmts {
			if r.line = 0; slot < len(lines) {
				r.line = lines[slot]
			}
			if s.GetSql() == "" {
				continue
			}
			var result pb.Result
			r.room = MaxWriteResult
			r.dice.reset(r.txn.Body.Seed, part, slot, false)
			if err := r.runScript(s, &result); err != nil {
				return err
			}
			total.RowsAffected += result.RowsAffected
		}
	}
}

// apart runs a transaction whose Statements stand or fall alone.
func (r *run) apart() error {
	failures := 0
	for slot, s := range r.txn.Body.Statements {
		if s.GetSql() == "" {
			continue
		}
		r.slot = slot
		result, room := r.newResult(), r.room
		why, err := r.one(s, result)
		if err != nil {
			return err
		}
		if why != "" {
			failures++
			*result = pb.Result{Error: string(why)}
			r.outcome.Error = cmp.Or(r.outcome.Error, result.Error)
			r.room, r.changes = room, 0
		}
	}
	switch failures {
	case 0:
		r.outcome.State = pb.Outcome_COMMITTED
	case len(r.outcome.Results):
		r.outcome.State = pb.Outcome_REJECTED
	default:
		r.outcome.State = pb.Outcome_PARTIAL
	}
	return nil
}

// one runs one Statement, all or nothing.
func (r *run) one(s *pb.Statement, result *pb.Result) (rejection, error) {
	if f, ok := r.lesson.failed[r.slot]; ok {
		r.spent = f.spent
		return f.why, nil
	}
	if r.spent > r.budget {
		return errBudget, nil
	}
	u, err := r.open(s)
	if err != nil {
		return "", err
	}
	spent, lastID := r.spent, r.lastID
	r.dice.reset(r.txn.Body.Seed, 0, r.slot, false)
	why, lost, err := r.settle(u, r.runScript(s, result))
	switch {
	case err != nil:
		return "", err
	case lost:
		// Paying for the restart bounds a transaction that is full of OR ROLLBACK.
		r.lesson.note(r.slot, failure{why, r.spent + r.redo})
		return "", errRestart
	case why != "":
		r.lastID = lastID
	}
	r.redo += r.spent - spent + redoPrice
	return why, nil
}
