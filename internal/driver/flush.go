package driver

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/canvassdb/canvass/internal/journal"
	"github.com/canvassdb/canvass/internal/replica"
)

// retryEvery is how often a full or failing disk is tried again.
const retryEvery = 250 * time.Millisecond

func (d *Driver) flushLoop() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-d.ctx.Done():
			return
		case <-d.flushWanted:
		case <-timer.C:
		case <-d.gathering.timer.C:
		}
		if d.busy() {
			// Callers that are about to submit get into this flush.
			runtime.Gosched()
		}
		d.gathering.disarm()
		if wait, ok := d.flush(); ok {
			timer.Reset(wait)
		} else {
			timer.Stop()
		}
	}
}

// flush carries out the replica's effects, and says when to come again. All
// that arrives during one disk write shares the next: that is the group commit.
func (d *Driver) flush() (wait time.Duration, again bool) {
	d.mu.Lock()
	if d.health.journal != nil {
		d.mu.Unlock()
		return d.resume()
	}
	r := d.replica
	r.Advance(d.now())
	for member, link := range d.links {
		r.SetDelay(member, link.RTT()+2*d.stats.diskDelay)
	}
	effects := r.Flush()
	deadline, again := r.Deadline()
	links := make([]Link, len(effects.Sends))
	for i, s := range effects.Sends {
		links[i] = d.links[s.To]
	}
	number := d.writes.beginFlush()
	changed := d.noteChanges(r)
	d.mu.Unlock()

	began := time.Now()
	if effects.Write != nil {
		if err := d.journal.Append(effects.Write); err != nil {
			d.fail(err)
			return retryEvery, true
		}
	}
	took := time.Since(began)
	for i, s := range effects.Sends {
		if links[i] != nil {
			links[i].Send(s.Message)
		}
	}
	d.flushed(number, effects, took)
	if changed {
		d.Signals.Locks.Fire()
		d.cfg.Changed()
	}
	return deadline - time.Since(d.start), again
}

// flushed releases what was waiting for the disk.
func (d *Driver) flushed(number uint64, effects replica.Effects, took time.Duration) {
	d.mu.Lock()
	d.writes.stored = number
	apply := effects.Decided > d.durable || len(effects.Digests) > 0
	d.noteLoad(d.durable)
	d.durable = effects.Decided
	d.health.note(effects.Digests)
	if w := effects.Write; w != nil {
		d.stats.diskDelay += (min(took, time.Second) - d.stats.diskDelay) / 8
		d.stats.JournalBytes = d.journal.Size()
		for _, decision := range w.Decisions {
			d.stats.Rounds++
			d.stats.Ballots += uint64(decision.Ballot) + 1
		}
	}
	if d.replica.Halted() != nil {
		d.writes.strand(d.replica.Log().Committed(d.cfg.Self))
	}
	ailing := d.replica.SnapshotSource() != 0
	d.mu.Unlock()

	if apply {
		wake(d.applyWanted)
	}
	wake(d.tending.wanted)
	d.Signals.Flushed.Fire()
	if len(effects.Write.GetTxns()) > 0 {
		d.Signals.Held.Fire()
	}
	if ailing {
		d.Signals.Ailing.Fire()
	}
}

// noteChanges logs what is worth a line, and reports whether Config.Changed is due.
func (d *Driver) noteChanges(r *replica.Replica) bool {
	was := d.health.shown
	now := shown{r.ReachVersion(), r.LightServer(), r.Majority(), r.Halted() != nil}
	d.health.shown = now
	if now.lightServer != was.lightServer && now.lightServer != 0 {
		d.stats.Elections++
		d.cfg.Logger.Debug("light server", "member", r.Roster().Name(now.lightServer))
	}
	switch {
	case now.halted && !was.halted:
		d.cfg.Logger.Error("stopped voting and writing", "reason", haltError(r.Halted()))
	case now.majority != was.majority && was.reach != 0:
		d.cfg.Logger.Info("majority changed", "in_reach", now.majority, "voters_in_reach", r.VotersInReach(), "voters", len(r.Roster().Voters()))
	}
	return now != was
}

// fail gives up on all that is not on disk. The replica is ahead of its journal
// now, so nothing more may leave it.
func (d *Driver) fail(cause error) {
	err := fmt.Errorf("cannot write to the journal (%w); this node resumes when it can", cause)
	d.cfg.Logger.Error("journal write failed", "error", cause)
	d.mu.Lock()
	d.health.journal = err
	var lost error = Fault{fmt.Errorf("%w, and the write was not stored", err)}
	if errors.Is(cause, journal.ErrUncertain) {
		// Not a Fault, which callers take to mean that it is safe to send again.
		lost = fmt.Errorf("%w; if it is restarted before then, the write may turn out to be stored", err)
	}
	d.writes.abandon(d.writes.stored+1, lost)
	d.mu.Unlock()
	d.Signals.Flushed.Fire()
}

// resume starts again from the journal, as after a crash, once it takes writes.
func (d *Driver) resume() (wait time.Duration, again bool) {
	if d.ctx.Err() != nil {
		return 0, false
	}
	if d.journal != nil {
		if d.journal.Probe() != nil {
			return retryEvery, true
		}
		_ = d.journal.Close() // a seal is not needed to open it
	}
	j, r, err := d.load()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.journal = j; err != nil {
		d.health.journal = fmt.Errorf("cannot open the journal again: %w", err)
		return retryEvery, true
	}
	d.cfg.Logger.Info("the journal takes writes again")
	d.replica, d.health.journal, d.health.shown = r, nil, shown{}
	d.writes.epoch++
	d.finishInstall()
	at := d.state.Position()
	r.Applied(at.Round, at.Digest)
	// The tentative view may hold lost transactions, whose IDs will be given out again.
	d.Signals.Applied.Fire()
	for member := range d.links {
		r.LinkUp(member)
	}
	return 0, true
}
