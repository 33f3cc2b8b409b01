// Package sqlstate is a cluster's SQLite database: it applies decided rounds
// the same way on every replica, and serves reads, the tentative view and
// snapshots.
//
// A transaction goes from Store.Apply to a machine (machine.go), which checks
// its options (rules.go, repeats.go), has package guard run its SQL, extends the
// digest (observer.go) and records the outcome (history.go). The tentative view
// is a second machine, on a copy-on-write overlay of the same file.
//
// Everything that an outcome depends on is in the file, is committed together
// with the users' rows, and is a function of the log alone. That includes what
// has been forgotten (retention.go). The bytes of the file are not: they depend
// on how the rounds were batched.
//
// A commit falls between two rounds, except around a transaction that must run
// alone or that rolls the batch back. Reads and views may then see the first
// whole transactions of a round. Snapshots never do.
package sqlstate
