package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/canvassdb/canvass"
)

// CarriedHeader holds the summary of a carried file.
const CarriedHeader = "Canvass-Carried"

// Txn is a transaction.
type Txn struct {
	ID         string            `json:"id"`
	Was        string            `json:"was,omitempty"`
	State      canvass.State     `json:"state"`
	Round      uint64            `json:"round"`
	Origin     string            `json:"origin"`
	Time       time.Time         `json:"time,omitzero"`
	Priority   int               `json:"priority"`
	Cursor     uint64            `json:"cursor,omitempty"`
	Key        string            `json:"key,omitempty"`
	Repeats    string            `json:"repeats,omitempty"`
	Note       string            `json:"note,omitempty"`
	Changed    *bool             `json:"changed,omitempty"`
	Error      string            `json:"error,omitempty"`
	Statements json.RawMessage   `json:"statements,omitempty"`
	Results    json.RawMessage   `json:"results,omitempty"`
	Decision   *canvass.Decision `json:"decision,omitempty"`
}

// TxnHead returns t without its statements and results.
func TxnHead(t *canvass.Txn) *Txn {
	return &Txn{
		ID: t.ID, State: t.State, Round: t.Round, Origin: t.Origin, Time: t.Time.UTC(), Priority: t.Priority, Cursor: t.Cursor,
		Was: t.Was, Key: t.Key, Repeats: t.Repeats, Note: t.Note, Changed: t.Changed, Error: t.Error, Decision: t.Decision,
	}
}

// Txn returns the whole of t.
func (f Form) Txn(t *canvass.Txn) *Txn {
	out := TxnHead(t)
	out.Statements, _ = f.AppendStatements(nil, t.Statements) // Stored arguments are plain values.
	out.Results = f.AppendResults(nil, t.Results)
	return out
}

// Decode returns the library's form of a transaction in the exact form.
func (t *Txn) Decode() (*canvass.Txn, error) {
	out := &canvass.Txn{
		ID: t.ID, State: t.State, Round: t.Round, Origin: t.Origin, Time: t.Time, Priority: t.Priority, Cursor: t.Cursor,
		Was: t.Was, Key: t.Key, Repeats: t.Repeats, Note: t.Note, Changed: t.Changed, Error: t.Error, Decision: t.Decision,
	}
	var err error
	if len(t.Statements) > 0 {
		if out.Statements, err = new(Parser).Statements(t.Statements, true); err != nil {
			return nil, err
		}
	}
	out.Results, err = DecodeResults(t.Results)
	return out, err
}

// Answer is the answer to a read, a write, or another request that makes a transaction.
type Answer struct {
	Results json.RawMessage `json:"results,omitempty"`
	Txn     *Txn            `json:"txn,omitempty"`
	Error   string          `json:"error,omitempty"`
	// TimedOut tells a wait that ran out from one that never began, for want of a majority.
	TimedOut bool    `json:"timed_out,omitempty"`
	Import   *Import `json:"import,omitempty"`
}

// Import is what an import read.
type Import struct {
	Format     string   `json:"format"`
	Table      string   `json:"table,omitempty"`
	Statements int64    `json:"statements"`
	Rows       int64    `json:"rows"`
	Notes      []string `json:"notes,omitempty"`
}

// TxnPage is one page of a listing.
type TxnPage struct {
	Txns   []*Txn `json:"txns"`
	Next   string `json:"next,omitempty"`
	Cursor uint64 `json:"cursor"`
}

// Duration is written as text, such as "30s".
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalJSON implements json.Unmarshaler, so that a bare number is told what it lacks.
func (d *Duration) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	var text string
	_ = json.Unmarshal(data, &text) // Anything but a string stays empty, which is refused.
	v, err := ParseDuration(text)
	if err != nil {
		return fmt.Errorf("ttl %.40s: %w, in quotes", data, err)
	}
	*d = Duration(v)
	return nil
}

// ParseDuration adds whole days to Go's units.
func ParseDuration(s string) (time.Duration, error) {
	if days, ok := strings.CutSuffix(s, "d"); ok {
		if n, err := strconv.ParseUint(days, 10, 16); err == nil {
			return time.Duration(n) * 24 * time.Hour, nil
		}
	}
	d, err := time.ParseDuration(s)
	if err != nil || d < 0 {
		return 0, errors.New("use a duration such as 500ms, 30s, 10m, 2h or 7d")
	}
	return d, nil
}

// LockRequest asks for a lock.
type LockRequest struct {
	Items    []string `json:"items"`
	Priority int      `json:"priority,omitempty"`
	TTL      Duration `json:"ttl,omitempty"`
	Owner    string   `json:"owner,omitempty"`
}

// Lock is a grant, or a request that waits.
type Lock struct {
	canvass.Lock
	Seconds float64 `json:"ttl_s"`
}

// LockOf returns the wire form of l.
func LockOf(l canvass.Lock) Lock { return Lock{l, l.TTL.Seconds()} }

// Decode returns the library's form of l.
func (l Lock) Decode() canvass.Lock {
	l.TTL = duration(l.Seconds)
	return l.Lock
}

// InviteRequest asks for an invitation.
type InviteRequest struct {
	Uses   int          `json:"uses,omitempty"`
	TTL    Duration     `json:"ttl,omitempty"`
	NoVote bool         `json:"no_vote,omitempty"`
	Role   canvass.Role `json:"role,omitempty"`
}

// ClusterRequest names a cluster to create, or gives an invitation to join or revoke.
type ClusterRequest struct {
	Name       string `json:"name,omitempty"`
	Invitation string `json:"invitation,omitempty"`
}

// Node is a node and its clusters.
type Node struct {
	Name     string           `json:"node"`
	Addr     string           `json:"addr"`
	Clusters []canvass.Status `json:"clusters"`
}

// Stats is a cluster's counters.
type Stats struct {
	Rounds       uint64    `json:"rounds"`
	Ballots      uint64    `json:"ballots"`
	Committed    uint64    `json:"committed"`
	Rejected     uint64    `json:"rejected"`
	Partial      uint64    `json:"partial"`
	Elections    uint64    `json:"elections"`
	Snapshots    uint64    `json:"snapshots"`
	Links        int       `json:"links"`
	JournalBytes int64     `json:"journal_bytes"`
	CommitDelay  Histogram `json:"commit_delay"`
}

// Histogram counts durations, in seconds.
type Histogram struct {
	Count   uint64    `json:"count"`
	Sum     float64   `json:"sum_s"`
	Bounds  []float64 `json:"bounds_s"`
	Buckets []uint64  `json:"buckets"`
}

// StatsOf returns the wire form of s.
func StatsOf(s canvass.Stats) Stats {
	h := Histogram{Count: s.CommitDelay.Count, Sum: s.CommitDelay.Sum.Seconds(), Buckets: s.CommitDelay.Buckets}
	for _, bound := range s.CommitDelay.Bounds {
		h.Bounds = append(h.Bounds, bound.Seconds())
	}
	return Stats{s.Rounds, s.Ballots, s.Committed, s.Rejected, s.Partial, s.Elections, s.Snapshots, s.Links, s.JournalBytes, h}
}

// Decode returns the library's form of s.
func (s Stats) Decode() canvass.Stats {
	h := canvass.Histogram{Count: s.CommitDelay.Count, Sum: duration(s.CommitDelay.Sum), Buckets: s.CommitDelay.Buckets}
	for _, bound := range s.CommitDelay.Bounds {
		h.Bounds = append(h.Bounds, duration(bound))
	}
	return canvass.Stats{
		Rounds: s.Rounds, Ballots: s.Ballots, Committed: s.Committed, Rejected: s.Rejected, Partial: s.Partial,
		Elections: s.Elections, Snapshots: s.Snapshots, Links: s.Links, JournalBytes: s.JournalBytes, CommitDelay: h,
	}
}

func duration(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Microsecond)
}

// ParseLevel reads a level, rqlite's included. It refuses a word that it does not
// know, where rqlite takes the default: a misspelt one must not give a stale read.
func ParseLevel(word string) (canvass.Level, error) {
	switch strings.ToLower(word) {
	case "", "none", "weak", "auto":
		return canvass.Local, nil
	case "tentative":
		return canvass.Tentative, nil
	case "linearizable", "strong":
		return canvass.Linearizable, nil
	default:
		return "", Invalid("level must be none, weak, auto, tentative, linearizable or strong")
	}
}
