package mesh

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/quic-go/quic-go"
)

// The causes for which a link fails to open, or ends.
var (
	ErrNoAnswer = errors.New("no answer")
	ErrWrongKey = errors.New("a node with another key answered")
	ErrVersion  = errors.New("the peer speaks another wire version than " + protocol + "; upgrade the older node")
	ErrSelf     = errors.New("the peer has this node's own key")
	ErrFiltered = errors.New("the link is switched off")
	ErrClosed   = errors.New("the node is shutting down")

	errSilent    = errors.New("the peer went silent")
	errRestarted = errors.New("the peer restarted")
	errReplaced  = errors.New("replaced by a newer link")
	errDuplicate = errors.New("already linked")
	errCrowded   = errors.New("too many strangers are connected; try again shortly")
	errStranger  = fmt.Errorf("not known as a member of any cluster here after %v; join with an invitation", strangerTimeout)
	errOverflow  = fmt.Errorf("over %d MiB is waiting to be sent", MaxQueue>>20)
)

// ClosedError is a link's end by Close, or by any choice of the peer's.
type ClosedError struct {
	Remote bool // the peer closed it
	Reason string
}

func (e *ClosedError) Error() string {
	if e.Remote {
		return "closed by the peer: " + e.Reason
	}
	return "closed: " + e.Reason
}

// closedByPeer makes a peer's words safe for a log or a terminal.
func closedByPeer(reason string) error {
	return &ClosedError{Remote: true, Reason: strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, clip(reason))}
}

func clip(reason string) string { return reason[:min(len(reason), maxReason)] }

// hangUp closes a connection at once, and tells the peer why.
func hangUp(conn *quic.Conn, reason string) { _ = conn.CloseWithError(0, clip(reason)) }

// alertNoProtocol is TLS's no_application_protocol, as a QUIC error code.
const alertNoProtocol = 0x100 + 120

// explain puts QUIC's errors in a user's terms.
func explain(err error) error {
	if e, ok := errors.AsType[*quic.ApplicationError](err); ok && e.Remote {
		return closedByPeer(e.ErrorMessage)
	}
	for _, cause := range []error{ErrWrongKey, ErrSelf} {
		if errors.Is(err, cause) {
			return cause
		}
	}
	if e, ok := errors.AsType[*quic.TransportError](err); ok {
		switch {
		case e.ErrorCode == alertNoProtocol:
			return ErrVersion
		case e.Remote:
			return closedByPeer(e.ErrorCode.String() + " " + e.ErrorMessage)
		}
	}
	if _, ok := errors.AsType[*quic.IdleTimeoutError](err); ok {
		return errSilent
	}
	if _, ok := errors.AsType[*quic.StatelessResetError](err); ok {
		return errRestarted
	}
	return err
}
