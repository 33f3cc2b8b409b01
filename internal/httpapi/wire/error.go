package wire

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/canvassdb/canvass"
)

// ErrUnauthorized marks credentials that are missing or wrong, or lack a right.
var ErrUnauthorized = errors.New("unauthorized")

// Error is the body of any status but 200, and the last event of a stream.
type Error struct {
	Message string   `json:"error"`
	Kind    string   `json:"kind"`
	InReach int      `json:"in_reach,omitempty"`
	Voters  int      `json:"voters,omitempty"`
	Missing []string `json:"missing,omitempty"`
	Txn     *Txn     `json:"txn,omitempty"`
}

// kinds is tried in order: a pending write may also wrap its context's error.
var kinds = []struct {
	name   string
	status int
	err    error
}{
	{"pending", http.StatusGatewayTimeout, canvass.ErrPending},
	{"rejected", http.StatusConflict, canvass.ErrRejected},
	{"no_majority", http.StatusServiceUnavailable, canvass.ErrNoMajority},
	{"limit", http.StatusRequestEntityTooLarge, canvass.ErrLimit},
	{"invalid", http.StatusBadRequest, canvass.ErrInvalid},
	{"unauthorized", http.StatusUnauthorized, ErrUnauthorized},
	{"forbidden", http.StatusForbidden, canvass.ErrForbidden},
	{"not_found", http.StatusNotFound, canvass.ErrNotFound},
	{"missed", http.StatusGone, canvass.ErrMissed},
	{"unavailable", http.StatusServiceUnavailable, canvass.ErrUnavailable},
	{"closed", http.StatusServiceUnavailable, canvass.ErrClosed},
	{"timeout", http.StatusGatewayTimeout, context.DeadlineExceeded},
}

// Errorf makes an error with a message of its own that matches kind.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Sprintf(format, args...)}
}

// Invalid makes an error that matches canvass.ErrInvalid.
func Invalid(format string, args ...any) error { return Errorf(canvass.ErrInvalid, format, args...) }

// Limit makes an error that matches canvass.ErrLimit.
func Limit(format string, args ...any) error { return Errorf(canvass.ErrLimit, format, args...) }

type kindError struct {
	kind    error
	message string
}

func (e *kindError) Error() string { return e.message }
func (e *kindError) Unwrap() error { return e.kind }

// ErrorOf returns the status and body that report err.
func ErrorOf(err error) (int, *Error) {
	out := &Error{Message: err.Error(), Kind: "internal"}
	if e, ok := errors.AsType[*canvass.SyncError](err); ok {
		out.Kind, out.Missing = "not_synced", e.Missing
		return http.StatusGatewayTimeout, out
	}
	if _, ok := errors.AsType[*canvass.QueryError](err); ok {
		out.Kind = "query"
		return http.StatusBadRequest, out
	}
	if e, ok := errors.AsType[*canvass.NoMajorityError](err); ok {
		out.InReach, out.Voters = e.InReach, e.Voters
	}
	if t := TxnIn(err); t != nil {
		out.Txn = Form{Exact: true}.Txn(t)
	}
	for _, k := range kinds {
		if errors.Is(err, k.err) {
			out.Kind = k.name
			return k.status, out
		}
	}
	return http.StatusInternalServerError, out
}

// TxnIn returns the transaction of an error that reports one as rejected or pending.
func TxnIn(err error) *canvass.Txn {
	if e, ok := errors.AsType[*canvass.RejectedError](err); ok {
		return e.Txn
	}
	if e, ok := errors.AsType[*canvass.PendingError](err); ok {
		return e.Txn
	}
	return nil
}

// Decode returns the error that the library gave.
func (e *Error) Decode() error {
	switch {
	case e.Kind == "not_synced":
		return &canvass.SyncError{Missing: e.Missing}
	case e.Kind == "query":
		return &canvass.QueryError{Message: e.Message}
	case e.Kind == "no_majority":
		return &canvass.NoMajorityError{InReach: e.InReach, Voters: e.Voters}
	case e.Txn != nil:
		t, err := e.Txn.Decode()
		if err != nil {
			return err
		}
		if e.Kind == "pending" {
			return &canvass.PendingError{Txn: t}
		}
		return &canvass.RejectedError{Txn: t}
	}
	for _, k := range kinds {
		if k.name == e.Kind {
			return &kindError{k.err, e.Message}
		}
	}
	return errors.New(e.Message)
}
