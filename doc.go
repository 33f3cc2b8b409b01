// Package canvass is a SQLite database that a team's devices share with no
// server, on networks that come and go.
//
// Any device takes transactions while cut off. They commit exactly once, in one
// order, by a majority vote that is carried from device to device, so a
// majority never has to be connected at one moment. Constraints therefore hold,
// and a device whose claim lost is told.
//
// [Open] starts a [Node]. With an empty folder it founds a cluster; with an
// invitation from [Cluster.Invite] it joins one.
//
//	node, err := canvass.Open(ctx, canvass.Config{Dir: "till-data"})
//	...
//	defer node.Close()
//	db, err := node.Cluster("")
//	...
//	txn, err := db.Submit(ctx, canvass.SQL("UPDATE stock SET qty = qty - 1 WHERE item = ?", "cider"))
//	switch {
//	case err == nil:                           // committed
//	case errors.Is(err, canvass.ErrRejected):  // sold out
//	case errors.Is(err, canvass.ErrPending):   // cut off: db.Wait(ctx, txn.ID) tells later
//	}
//
// There are three ways to write. [Cluster.Execute] needs a majority in reach and
// waits for the outcome. [Cluster.Queue] never waits. [Cluster.Submit] waits
// when it can and queues when it cannot. [Cluster.Query] reads at a [Level],
// [Cluster.Watch] follows a query, and [Cluster.WithLock] takes named locks.
// Package sqldriver offers the same through database/sql.
package canvass
