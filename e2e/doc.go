// Package e2e tests the built command, as real processes with real disks and
// sockets. The tag netns adds tests in network namespaces, which need root, and
// the tag torture adds slow ones. docs/testing.md has the commands.
package e2e
