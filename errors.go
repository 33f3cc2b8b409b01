package canvass

import (
	"errors"
	"fmt"
)

// The kinds of failure, for errors.Is.
var (
	// ErrRejected is matched by a *RejectedError.
	ErrRejected = errors.New("rejected")
	// ErrPending is matched by a *PendingError.
	ErrPending = errors.New("stored but still pending")
	// ErrNoMajority is matched by a *NoMajorityError.
	ErrNoMajority = errors.New("no majority")
	// ErrInvalid marks a request that is malformed. Nothing was stored.
	ErrInvalid = errors.New("invalid request")
	// ErrLimit marks a request past a stated limit. Nothing was stored.
	ErrLimit = errors.New("over a limit")
	// ErrForbidden marks a request that this member's role does not allow.
	ErrForbidden = errors.New("not allowed")
	// ErrNotFound marks an unknown transaction, member, invitation or cluster.
	ErrNotFound = errors.New("not found")
	// ErrMissed tells a listener that what it asked to resume from is no longer kept.
	ErrMissed = errors.New("missed events")
	// ErrUnavailable marks a local fault, such as a full disk, or a node that
	// has stopped itself. Nothing was stored. Status.Fault says more.
	ErrUnavailable = errors.New("unavailable")
	// ErrClosed marks a call on a node that is closed, or a cluster that was left.
	ErrClosed = errors.New("node is closed")
)

// RejectedError reports a transaction that was rejected, or that was partial.
// If Txn.ID is empty it failed on the tentative view and was never stored.
type RejectedError struct{ Txn *Txn }

func (e *RejectedError) Error() string {
	if e.Txn.ID == "" {
		return "refused: " + e.Txn.Error
	}
	if e.Txn.Was != "" {
		return fmt.Sprintf("transaction %s, which was %s, %s: %s", e.Txn.ID, e.Txn.Was, e.Txn.State, e.Txn.Error)
	}
	return fmt.Sprintf("transaction %s %s: %s", e.Txn.ID, e.Txn.State, e.Txn.Error)
}

// Is matches ErrRejected.
func (e *RejectedError) Is(target error) bool { return target == ErrRejected }

// PendingError reports a transaction that is on disk and undecided. It will be
// decided exactly once, so it must not be sent again; Cluster.Wait gives the outcome.
type PendingError struct {
	Txn *Txn
	// Cause is why the wait ended, if it began: the context's error, or ErrClosed.
	Cause error
}

func (e *PendingError) Error() string {
	return fmt.Sprintf("transaction %s is stored but still pending; do not resend it", e.Txn.ID)
}

// Is matches ErrPending.
func (e *PendingError) Is(target error) bool { return target == ErrPending }

func (e *PendingError) Unwrap() error { return e.Cause }

// NoMajorityError reports a request that needs a majority of voters in reach.
// Nothing was stored.
type NoMajorityError struct{ InReach, Voters int }

func (e *NoMajorityError) Error() string {
	return fmt.Sprintf("no majority: %d of %d voters in reach", e.InReach, e.Voters)
}

// Is matches ErrNoMajority.
func (e *NoMajorityError) Is(target error) bool { return target == ErrNoMajority }

// QueryError reports a read whose SQL failed.
type QueryError struct{ Message string }

func (e *QueryError) Error() string { return e.Message }

// SyncError reports a Sync that ran out of time.
type SyncError struct {
	// Missing names the members whose earlier writes may still be undecided here.
	Missing []string
}

func (e *SyncError) Error() string {
	return fmt.Sprintf("not in sync: not heard from %s", joinNames(e.Missing, "and"))
}

// kindError gives a message of its own one of the kinds above.
type kindError struct {
	kind error
	err  error
}

func (e *kindError) Error() string   { return e.err.Error() }
func (e *kindError) Unwrap() []error { return []error{e.kind, e.err} }

func errorOf(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Errorf(format, args...)}
}

// joinNames writes a list as prose, cutting a long one short.
func joinNames(names []string, word string) string {
	const most = 12
	if len(names) > most {
		names = append(names[:most:most], fmt.Sprintf("%d more", len(names)-most))
	}
	text := ""
	for i, name := range names {
		switch i {
		case 0:
			text = name
		case len(names) - 1:
			text += " " + word + " " + name
		default:
			text += ", " + name
		}
	}
	return text
}
