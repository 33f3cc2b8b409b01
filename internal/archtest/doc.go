// Package archtest holds the tests that keep the protocol core pure, so that
// the simulator can run it and a seed replays exactly.
package archtest
