// Package clients tests Canvass with rqlite's client libraries for other
// languages. The tests need node and npm, so they are behind a build tag:
//
//	go test -tags clients ./clients
package clients
