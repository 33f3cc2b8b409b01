package canvass

import (
	"log/slog"
	"net"
)

// Config says where a node keeps its data and how it meets others. Only Dir
// is needed.
type Config struct {
	// Dir is the data folder. It is created if it is missing.
	Dir string
	// Name is what other members call this node. It is fixed by the first Open,
	// and defaults to the host name with a random suffix.
	Name string
	// Listen is the UDP address for links to other members. The default is
	// ":4002". A node that listens on loopback sends nothing elsewhere.
	Listen string
	// Join is an invitation. Without one, an empty folder founds the cluster
	// "main". It is ignored once the node is a member in good standing.
	Join string
	// Advertise lists host:port addresses at which others can dial this node,
	// for when those differ from its own, as behind a port forward.
	Advertise []string
	// Peers maps member names to host:port addresses to try, beside those learned.
	Peers map[string]string
	// NoDiscovery turns off DNS-SD on the local network.
	NoDiscovery bool
	// Rank orders members in the light server election. Higher wins.
	Rank int
	// HistoryBytes bounds the committed transactions that each cluster keeps for
	// absent members, who get a snapshot instead once it is passed. The default
	// is DefaultHistoryBytes.
	HistoryBytes int64
	// Logger gets structured logs. Nil discards them.
	Logger *slog.Logger
	// Conn, if set, carries the links in place of a socket on Listen.
	Conn net.PacketConn
}
