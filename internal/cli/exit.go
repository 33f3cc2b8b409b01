package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/client"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// The exit statuses. Scripts depend on them.
const (
	exitDone    = 0
	exitFailed  = 1
	exitUsage   = 2
	exitPending = 3
)

var errUsage = errors.New("wrong usage")

func usage(format string, args ...any) error { return wire.Errorf(errUsage, format, args...) }

// exit reports how cmd ended, and returns the exit status.
func (a *app) exit(cmd *cobra.Command, err error) int {
	if err == nil {
		return exitDone
	}
	if !a.began || errors.Is(err, errUsage) || badOptions(err) {
		a.complain(err)
		fmt.Fprintf(a.err, "See %s --help.\n", cmd.CommandPath())
		return exitUsage
	}
	if a.json && !a.answered {
		_, body := wire.ErrorOf(err)
		_ = a.printJSON(body) // The error is told below in any case.
	}
	a.complain(err)
	if errors.Is(err, canvass.ErrPending) {
		return exitPending
	}
	return exitFailed
}

// complain prints an error, and the next step if the error does not name one.
func (a *app) complain(err error) {
	message := err.Error()
	if errors.Is(err, context.Canceled) && !errors.Is(err, client.ErrUnknownOutcome) && !errors.Is(err, canvass.ErrPending) {
		message = "interrupted"
	}
	if !strings.HasPrefix(message, "canvass ") {
		message = "canvass: " + message
	}
	fmt.Fprintln(a.err, text.Indent(message, "  "))
	if step := a.nextStep(err); step != "" {
		fmt.Fprintln(a.err, text.Line(step))
	}
}

func (a *app) nextStep(err error) string {
	if pending, ok := errors.AsType[*canvass.PendingError](err); ok {
		return "It may yet be rejected. For its outcome: " + a.remote.command("txn wait "+pending.Txn.ID)
	}
	if _, ok := errors.AsType[*canvass.SyncError](err); ok {
		return "Bring them in reach, or wait longer with --wait."
	}
	switch {
	case errors.Is(err, canvass.ErrNoMajority):
		return "Nothing was changed. Try again with more voters in reach; " + a.remote.command("status") + " shows who is missing."
	case errors.Is(err, client.ErrUnauthorized):
		return "Give credentials with --token, or as --url http://USER:PASSWORD@HOST:PORT."
	case strings.HasPrefix(err.Error(), "unknown flag: -- "), strings.HasPrefix(err.Error(), "bad flag syntax: ---"):
		return "SQL that starts with a comment looks like a flag: put -- before it, or send it on standard input."
	case strings.Contains(err.Error(), "sqlite_master may not be modified"):
		return "If this is a dump, load it with " + a.remote.command("import FILE") + "."
	default:
		return ""
	}
}
