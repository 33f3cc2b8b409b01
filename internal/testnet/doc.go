// Package testnet builds a private LAN out of Linux network namespaces, for
// tests that multicast, listen on every address, move, or lose packets. Nothing
// on it can reach the machine's own network. It needs root, iproute2 and
// nftables; without them a test is skipped.
package testnet
