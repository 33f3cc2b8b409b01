package canvass

import "time"

// Status is how a cluster stands, as this node sees it.
type Status struct {
	// Name is this node's.
	Name      string `json:"name"`
	Cluster   string `json:"cluster"`
	ClusterID string `json:"cluster_id"`
	// Round and Digest are the last applied.
	Round  uint64 `json:"round"`
	Digest string `json:"digest"`
	// Pending counts the undecided transactions held, from anyone; PendingOwn this node's.
	Pending    int `json:"pending"`
	PendingOwn int `json:"pending_own"`
	// PendingAge is how long the oldest has waited, in seconds.
	PendingAge float64 `json:"pending_age_s"`
	// Majority is whether one is in reach now, directly or through other members.
	Majority      bool `json:"majority"`
	Voters        int  `json:"voters"`
	VotersInReach int  `json:"voters_in_reach"`
	// CanLose is how many more of the voters in reach may be lost before writes
	// can only be queued. It is zero without a majority.
	CanLose     int    `json:"can_lose"`
	LightServer string `json:"light_server"`
	// Waiting says in plain words what the open round needs, if work is pending.
	Waiting string `json:"waiting,omitempty"`
	// Fault says why this node is not taking work, and what to do, if it is not.
	Fault string `json:"fault,omitempty"`
	// Members includes this node.
	Members []Member `json:"members"`
	// Open is the round being voted on.
	Open OpenRound `json:"open_round"`
}

// Role is what a member may do.
type Role string

const (
	// Admin may do anything.
	Admin Role = "admin"
	// Writer may not change the schema or the roster.
	Writer Role = "writer"
	// Reader may only read and carry.
	Reader Role = "reader"
)

// Member is one member of a cluster.
type Member struct {
	Name   string `json:"name"`
	Number int    `json:"number"`
	// Key is its public key, in hexadecimal.
	Key   string `json:"key"`
	Role  Role   `json:"role"`
	Rank  int    `json:"rank"`
	Voter bool   `json:"voter"`
	Self  bool   `json:"self"`
	// Reachable is whether it is in reach, directly or through other members.
	Reachable bool `json:"reachable"`
	// Links names the members that it is linked with, if it is in reach.
	Links []string `json:"links"`
	Addrs []string `json:"addrs"`
	// LastContact is when any member last had it in reach, as far as is known here.
	LastContact time.Time `json:"last_contact,omitzero"`
	// Round is the last that it is known to have decided.
	Round uint64 `json:"round"`
	// Skew is how far its clock was ahead of this node's when they last met, in seconds.
	Skew float64 `json:"clock_skew_s"`
}

// OpenRound is an undecided round, as far as this node knows it.
type OpenRound struct {
	Number uint64 `json:"number"`
	// Agents is the lock table, first in line first.
	Agents  []Agent  `json:"agents"`
	Ballots []Ballot `json:"ballots"`
}

// Agent is a bid for a round.
type Agent struct {
	ID      string `json:"id"`
	Home    string `json:"home"`
	Ceiling int    `json:"ceiling"`
	// Txns counts the transactions that it carries.
	Txns  int      `json:"txns"`
	Route []string `json:"route"`
}

// Ballot is the votes and acks known in one ballot. Both map a voter's name to
// an agent's ID; an ack of none is "".
type Ballot struct {
	Number int               `json:"number"`
	Votes  map[string]string `json:"votes"`
	Acks   map[string]string `json:"acks"`
	// Winner is the agent known to have won it, if any.
	Winner string `json:"winner,omitempty"`
}

// Stats is a cluster's counters since the node was opened.
type Stats struct {
	// Rounds counts the rounds decided, and Ballots the ballots that they took.
	Rounds, Ballots uint64
	// Committed, Rejected and Partial count the outcomes applied, from anyone.
	Committed, Rejected, Partial uint64
	// Elections counts the changes of light server.
	Elections uint64
	// Snapshots counts the snapshots installed.
	Snapshots uint64
	// Links is how many members are linked now.
	Links        int
	JournalBytes int64
	// CommitDelay is the time from storing this node's transactions to their outcomes.
	CommitDelay Histogram
}

// Histogram counts durations.
type Histogram struct {
	Count uint64
	Sum   time.Duration
	// Buckets[i] counts those of at most Bounds[i], earlier buckets included.
	Bounds  []time.Duration
	Buckets []uint64
}
