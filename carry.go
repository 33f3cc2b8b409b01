package canvass

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/canvassdb/canvass/internal/carry"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
)

// Carried says what a carried file held.
type Carried struct {
	Cluster  string `json:"cluster"`
	From     string `json:"from"`
	Txns     int    `json:"txns"`
	Rounds   int    `json:"rounds"`
	Marks    int    `json:"votes_and_acks"`
	Snapshot bool   `json:"snapshot"`
	// NewTxns and NewRounds are the transactions and decided rounds that CarryIn gained by it.
	NewTxns   int `json:"new_txns"`
	NewRounds int `json:"new_rounds"`
}

func (c *Cluster) describeFile(f carry.File) Carried {
	held := Carried{Cluster: c.Name(), From: c.roster().Name(f.Head.Claim.Number), Snapshot: f.Head.Base != nil}
	for _, m := range f.Messages {
		held.Txns += len(m.Txns)
		held.Rounds += len(m.Decisions)
		held.Marks += len(m.Ballots.GetMarks())
	}
	return held
}

// tempFile makes a file that remove deletes, or else the next start does.
func (c *Cluster) tempFile() (file *os.File, remove func(), err error) {
	if file, err = os.CreateTemp(c.paths.Temp, "carry-"); err != nil {
		return nil, nil, &kindError{ErrUnavailable, err}
	}
	return file, func() { _, _ = file.Close(), os.Remove(file.Name()) }, nil
}

// CarryOut writes a meeting by file: all that one member, or with "" any member,
// is not known to have. It includes a snapshot if that history is pruned. The
// file is compressed, encrypted to its readers and signed.
func (c *Cluster) CarryOut(ctx context.Context, w io.Writer, member string) (Carried, error) {
	var only uint32
	if member != "" {
		m, err := c.member(member)
		if err != nil {
			return Carried{}, err
		}
		only = m.Number
	}
	if c.halt().GetCause() == pb.Halt_FORKED {
		return Carried{}, c.Ready()
	}
	defer c.driver.Pin()()
	var after, floor uint64
	c.driver.Inspect(func(r *replica.Replica) { after, floor = r.LeastSeen(only), r.Floor() })

	f := carry.File{Head: &pb.CarryHead{Claim: c.claim, Key: c.node.publicKey()}}
	var database *os.File
	if after < floor {
		placeholder, remove, err := c.tempFile()
		if err != nil {
			return Carried{}, err
		}
		remove()
		defer remove()
		if database, err = c.snapshotFile(ctx, f.Head, placeholder.Name()); err != nil {
			return Carried{}, c.failed(ctx, err)
		}
		defer database.Close()
		// A reader that is only a little behind can pass over the snapshot.
		after = floor
	}
	readers := [][]byte{c.node.publicKey()}
	err := c.driver.Settle(ctx, func(r *replica.Replica) error {
		f.Messages = r.Export(after)
		for _, m := range r.Roster().Members() {
			if m.Number != r.Self() && (only == 0 || m.Number == only) {
				readers = append(readers, m.Key)
			}
		}
		return nil
	})
	if err != nil {
		return Carried{}, public(err)
	}
	return c.describeFile(f), carry.Write(w, f, database, c.node.key, readers)
}

func (c *Cluster) snapshotFile(ctx context.Context, head *pb.CarryHead, path string) (_ *os.File, err error) {
	if head.Base, err = c.driver.Snapshot(ctx, 0, path); err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	head.Database = info.Size()
	return os.Open(path)
}

// CarryIn takes in a file from CarryOut, as if its writer had been met. Taking
// one in twice, or out of order, does no harm. A damaged, foreign or forged file
// is refused whole, with ErrInvalid.
func (c *Cluster) CarryIn(ctx context.Context, from io.Reader) (Carried, error) {
	if c.ctx.Err() != nil {
		return Carried{}, ErrClosed
	} else if c.halt() != nil {
		return Carried{}, c.Ready()
	}
	database, remove, err := c.tempFile()
	if err != nil {
		return Carried{}, err
	}
	defer remove()
	f, err := carry.Reader{Cluster: c.entry.ID, Key: c.node.key, Database: database, Accept: func(head *pb.CarryHead) error {
		return c.roster().Verify(c.entry.ID, head.Key, head.Claim.Number, head.Claim.Chain)
	}}.Read(ctx, from)
	if errors.Is(err, carry.ErrRefused) {
		return Carried{}, &kindError{ErrInvalid, err}
	} else if err = errors.Join(err, database.Close()); err != nil {
		return Carried{}, c.failed(ctx, err)
	}
	msgs := make([]*replica.Message, len(f.Messages))
	for i, m := range f.Messages {
		if msgs[i], err = replica.Check(m); err != nil {
			return Carried{}, errorOf(ErrInvalid, "%w: %w", carry.ErrRefused, err)
		}
	}

	txns, decided := c.holdings()
	if base := f.Head.Base; base != nil && (base.Round > decided && len(msgs) > 0 && msgs[0].Floor > decided || c.driver.Readable() != nil) {
		if err := c.driver.Install(base, database.Name()); err != nil {
			return Carried{}, c.failed(ctx, err)
		}
	}
	err = c.driver.Settle(ctx, func(r *replica.Replica) error {
		r.Import(f.Head.Claim.Number, msgs)
		return nil
	})
	if err != nil {
		return Carried{}, public(err)
	}
	if c.halt().GetCause() == pb.Halt_FORKED {
		return Carried{}, c.Ready()
	}
	held := c.describeFile(f)
	txnsNow, decidedNow := c.holdings()
	held.NewTxns, held.NewRounds = int(txnsNow-txns), int(decidedNow-decided)
	return held, public(c.driver.AwaitRound(ctx, decidedNow))
}

// holdings counts other members' transactions ever held, and the rounds decided.
func (c *Cluster) holdings() (txns int64, decided uint64) {
	c.driver.Inspect(func(r *replica.Replica) {
		for _, head := range r.Log().Heads() {
			if head.Lane != r.Self() {
				txns += int64(head.Seq)
			}
		}
		decided = r.Decided()
	})
	return txns, decided
}
