package canvass

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

// Cursor is the place in the log of the last transaction applied.
func (c *Cluster) Cursor() uint64 {
	_, newest := c.state.IndexRange()
	return newest
}

// filter checks a TxnFilter, and returns it as the database takes it.
func (c *Cluster) filter(f TxnFilter) (sqlstate.Filter, error) {
	out := sqlstate.Filter{Newest: f.Newest, Limit: cmp.Or(f.Limit, 100)}
	state := slices.Index([]State{Pending, Committed, Rejected, Partial}, cmp.Or(f.State, Pending))
	switch {
	case state < 0:
		return out, errorOf(ErrInvalid, "%q is not a state: use pending, committed, rejected or partial", f.State)
	case f.Limit < 0 || f.Limit > MaxPage:
		return out, errorOf(ErrInvalid, "a page has 1 to %d transactions", MaxPage)
	}
	out.State = pb.Outcome_State(state)
	if f.Origin != "" {
		// The latest of that name, since a removed member's transactions stay readable.
		for _, m := range c.roster().Encode().Members {
			if m.Name == f.Origin {
				out.Lane = m.Number
			}
		}
		if out.Lane == 0 {
			_, err := c.member(f.Origin)
			return out, err
		}
	}
	return out, public(c.driver.Readable())
}

// Txns lists transactions, a page at a time. Decided ones are kept for a while;
// see docs/offline.md.
func (c *Cluster) Txns(ctx context.Context, f TxnFilter) (*TxnPage, error) {
	filter, err := c.filter(f)
	if err != nil {
		return nil, err
	}
	// A page names the last transaction given: "d" and its cursor, or "p" and its ID.
	parts := "dp"
	if f.Newest {
		parts = "pd"
	}
	from := ""
	if f.Page != "" {
		i := strings.IndexByte(parts, f.Page[0])
		if _, err := parseID(f.Page[1:]); i < 0 || f.Page[0] == 'p' && err != nil {
			return nil, errorOf(ErrInvalid, "%.40q is not a page of this listing", f.Page)
		}
		parts, from = parts[i:], f.Page[1:]
	}
	// Both parts divide at one round, so that a transaction decided meanwhile is in exactly one.
	var pending []replica.Entry
	at := c.state.Position()
	if f.State == Pending || f.State == "" {
		pending, _ = c.driver.Unapplied(at.Round)
		filter.Before = at.Index + 1
	}
	page := &TxnPage{Txns: []*Txn{}}
	for _, part := range parts {
		// One more than is wanted shows whether there is a next page.
		want := filter
		want.Limit = filter.Limit + 1 - len(page.Txns)
		var more []*Txn
		switch {
		case want.Limit <= 0:
		case part == 'd' && f.State != Pending:
			more, err = c.listDecided(ctx, want, from)
		case part == 'p':
			more = c.listPending(pending, want, from)
		}
		if err != nil {
			return nil, err
		}
		page.Txns, from = append(page.Txns, more...), ""
	}
	if len(page.Txns) > filter.Limit {
		page.Txns = page.Txns[:filter.Limit]
		last := page.Txns[filter.Limit-1]
		if page.Next = "d" + strconv.FormatUint(last.Cursor, 10); last.State == Pending {
			page.Next = "p" + last.ID
		}
	}
	return page, nil
}

func (c *Cluster) listDecided(ctx context.Context, f sqlstate.Filter, from string) ([]*Txn, error) {
	cursor, err := strconv.ParseUint(cmp.Or(from, "0"), 10, 63)
	if err != nil {
		return nil, errorOf(ErrInvalid, "that is not a page of this listing")
	}
	if !f.Newest {
		f.After = cursor
	} else if cursor > 0 {
		f.Before = cursor
	}
	records, err := c.state.Records(f)
	txns, names := make([]*Txn, len(records)), c.roster()
	for i, r := range records {
		txns[i] = c.showRecord(r, names)
	}
	return txns, c.failed(ctx, err)
}

func (c *Cluster) listPending(entries []replica.Entry, f sqlstate.Filter, from string) (txns []*Txn) {
	names := c.roster()
	if f.Newest {
		slices.Reverse(entries)
	}
	if after, err := parseID(from); err == nil {
		i := slices.IndexFunc(entries, func(e replica.Entry) bool { return e.ID == after })
		// If it has been decided since, so have those before it in commit order.
		if entries = entries[i+1:]; i < 0 && f.Newest {
			return nil
		}
	}
	for _, e := range entries {
		if len(txns) < f.Limit && !e.Barrier() && (f.Lane == 0 || e.Lane == f.Lane) {
			txns = append(txns, showPending(e.Txn, names))
		}
	}
	return txns
}
