package sqlstate

import (
	"context"
	"errors"
	"fmt"

	"github.com/canvassdb/canvass/internal/guard"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/sqlstate/locks"
)

// machine applies entries to a database, for one goroutine at a time.
type machine struct {
	w   *guard.Writer
	lim limits
	state
	chunk chunk
	// locks is nil until it is needed, and after a batch that changed it is undone.
	locks        *locks.Table
	locksChanged bool
	// effects is nil in a tentative machine, which keeps no digest, prunes
	// nothing, and skips lock and import operations.
	effects *observer
	// passes counts those of a tentative machine. There a rejected entry gives
	// its ID to another, which guard must not take for the same one.
	passes uint64
	// bodies is the size of the open batch's transactions, of which Weight counts only what is recorded.
	bodies uint64
}

func (m *machine) tentative() bool { return m.effects == nil }

// A pass takes a machine through consecutive rounds, in as few batches as it can.
type pass struct {
	*machine
	rounds []Round
	// finish commits the open batch.
	finish func() error
	// trial rolls back a rejected entry, and ends the pass with errRefused.
	trial bool
	// mayHold, if set, can leave the batch open after the last round, for more to join it.
	mayHold func() bool
	open    bool
	// wrote and relocked say what the batches committed so far have changed.
	wrote, relocked bool

	firstRound, firstIndex uint64
	outcomes               []*pb.Outcome

	// aloneAt is the Index of an entry that must run alone, and stopAt of one
	// after which the batch ends.
	aloneAt, stopAt uint64
	// losses counts the batches lost since the last commit.
	losses int
}

// maxLosses is far more than guard needs to get past an entry.
const maxLosses = 100

var errRefused = errors.New("the trial was rejected")

func newPass(m *machine, rounds []Round, finish func() error) *pass {
	return &pass{machine: m, rounds: rounds, finish: finish, firstRound: m.Round + 1, firstIndex: m.Index - m.Done + 1}
}

func (p *pass) remaining() []Round { return p.rounds[p.Round+1-p.firstRound:] }

// advance runs one batch. If the batch is lost it returns nil, having done nothing.
func (p *pass) advance(ctx context.Context) error {
	err := p.batch(ctx)
	if err == nil {
		p.losses = 0
		return nil
	}
	loser := p.Index + 1
	p.rollback()
	if errors.Is(err, errRefused) {
		return err
	}
	p.outcomes = p.outcomes[:p.Index+1-p.firstIndex]
	p.aloneAt = 0
	if p.losses++; !errors.Is(err, guard.ErrBatchLost) || p.losses > maxLosses {
		return err
	}
	// If the batch ran on past the loser, many losers would take quadratic time.
	p.stopAt = loser
	return nil
}

func (p *pass) batch(ctx context.Context) error {
	alone := p.aloneAt == p.Index+1
	if !alone && !p.open {
		if err := p.w.Begin(); err != nil {
			return err
		}
	}
	p.open = false
	rounds := p.remaining()
	for i := range rounds {
		r := &rounds[i]
		for p.Done < uint64(len(r.Entries)) {
			out, err := p.step(ctx, r, alone)
			if errors.Is(err, guard.ErrAlone) {
				p.aloneAt = p.Index + 1
				return p.commit(r)
			}
			if err != nil {
				return err
			}
			p.outcomes = append(p.outcomes, out)
			if p.trial && out.State == pb.Outcome_REJECTED {
				return errRefused
			}
			if p.Done < uint64(len(r.Entries)) && (alone || p.Index == p.stopAt) {
				return p.commit(r)
			}
		}
		if err := p.endRound(r); err != nil {
			return err
		}
		if alone || p.Index == p.stopAt || p.Index-p.saved.Index >= p.lim.batch {
			return p.commit(nil)
		}
	}
	if p.open = p.mayHold != nil && p.mayHold(); p.open {
		return nil
	}
	return p.commit(nil)
}

// commit ends the batch. open is the round that it ends within, if any.
func (p *pass) commit(open *Round) error {
	p.open = false
	if open != nil {
		if err := p.flush(open, 0); err != nil {
			return err
		}
		if !p.tentative() {
			p.effects.cut(open.Number)
		}
	}
	if err := p.write(p.w); err != nil {
		return err
	}
	if err := p.finish(); err != nil {
		return err
	}
	p.keep()
	p.locksChanged, p.bodies = false, 0
	return nil
}

func (m *machine) rollback() {
	m.w.Rollback()
	m.undo()
	m.chunk.reset()
	m.bodies = 0
	if m.locksChanged {
		m.locks, m.locksChanged = nil, false
	}
	if !m.tentative() {
		m.effects.reset()
	}
}

// step decides and records the next entry of r. If it returns guard.ErrAlone it
// has changed nothing.
func (m *machine) step(ctx context.Context, r *Round, alone bool) (*pb.Outcome, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t := txn{Entry: &r.Entries[m.Done], round: r, alone: alone}
	if !m.tentative() {
		if head := m.lanes[t.Lane].Head; t.Seq <= head {
			return nil, fmt.Errorf("round %d has transaction %d of lane %d, which is already applied up to %d", r.Number, t.Seq, t.Lane, head)
		}
		m.effects.begin(t.ID)
	}
	out, err := m.decide(ctx, &t)
	if err != nil {
		return nil, err
	}
	m.Index++
	m.Done++
	m.bodies += uint64(len(t.Body))
	if err := m.record(&t, out); err != nil {
		return nil, err
	}
	return out, m.advanceLane(&t)
}

func (m *machine) endRound(r *Round) error {
	if err := m.flush(r, chunkEndsRound); err != nil {
		return err
	}
	m.Round++
	m.Done = 0
	if m.tentative() {
		return nil
	}
	m.Chain = m.effects.endRound(m.Chain, r)
	m.Digest = m.Chain
	return m.prune()
}
