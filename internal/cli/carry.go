package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/carry"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/client"
)

func (a *app) carryCommand() *cobra.Command {
	var member string
	out := a.command("out FILE", "Write what other members lack into a file", func(ctx context.Context, c *client.Client, args []string) error {
		return a.carryOut(ctx, c, args[0], member)
	})
	checkedFlag(out, &member, "for", parseNonEmpty, "make it for the member `NAME` alone (default: for all)")
	return group("carry", "Meet another member by file, as on a USB stick",
		`A carried file holds transactions and votes, encrypted to the members and signed. Taking
one in twice, or out of order, is safe. Votes have to travel both ways, so after each
carry in, carry out again. A FILE of - is standard input or output.`,
		out, a.command("in FILE", "Take in a file from another member", a.carryIn))
}

func (a *app) carryOut(ctx context.Context, c *client.Client, path, member string) error {
	var carried canvass.Carried
	fill := func(w io.Writer) (err error) {
		carried, err = c.CarryOut(ctx, w, member)
		return err
	}
	if path == standardStream {
		return a.stream(fill)
	}
	if holdsOtherData(path) {
		return fmt.Errorf("%s exists and is not a carried file; choose another name, or remove it", path)
	}
	size, err := replaceFile(path, fill)
	if err != nil {
		return err
	}
	marks := fmt.Sprintf("%d votes and acks", carried.Marks)
	if carried.Marks == 1 {
		marks = "1 vote or ack"
	}
	holds := fmt.Sprintf("%s, %s, %s", text.Count(carried.Txns, "transaction"), text.Count(carried.Rounds, "round"), marks)
	if carried.Snapshot {
		holds += ", and a snapshot"
	}
	return a.answer(carried, "Wrote %s (%s): %s. Take it in on another member with canvass carry in.", path, text.Bytes(size), holds)
}

// holdsOtherData reports whether path is a file with contents that cannot be seen to be carried.
func holdsOtherData(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return true
	}
	defer f.Close()
	start := make([]byte, len(carry.Family))
	_, err = io.ReadFull(f, start)
	return err != nil || string(start) != carry.Family
}

func (a *app) carryIn(ctx context.Context, c *client.Client, args []string) error {
	file, size, err := a.openInput(args[0])
	if err != nil {
		return err
	}
	defer file.Close()
	r, done := a.withProgress(file, size)
	carried, err := c.CarryIn(ctx, r)
	if done(); err != nil {
		return err
	}
	if carried.NewTxns == 0 && carried.NewRounds == 0 {
		// The file is in either way, so a failure here only costs the hint.
		ctx, cancel := context.WithTimeout(ctx, answerTime)
		defer cancel()
		if status, err := c.Status(ctx); err == nil && status.Name == carried.From {
			return a.answer(carried, "This is this node's own file, so it changed nothing. Take it in on another member.")
		}
	}
	return a.answer(carried, "Took in the file from %s: %s, %s. To pass on this node's votes, carry out again.",
		carried.From, text.Count(carried.NewTxns, "new transaction"), text.Count(carried.NewRounds, "new round"))
}
