package mesh

import "time"

const (
	// MaxFrame is the largest frame on a trusted link.
	MaxFrame = 32 << 20
	// MaxStrangerFrame is the largest frame taken from a stranger.
	MaxStrangerFrame = 256 << 10
	// MaxQueue is how many bytes may wait to be sent on a link.
	MaxQueue = 64 << 20

	maxStreams         = 256 // open at once on a link, each way; more wait
	maxStrangerStreams = 4
	maxStrangers       = 64   // that dialled us and are not kept peers
	maxInbound         = 1024 // connections, counting those still shaking hands
	maxUnverified      = 256  // past so many, a dialler must first prove its address
	maxCandidates      = 16   // addresses tried for one peer, and for one name
	maxReason          = 512
)

const (
	// A silent peer is pinged after keepAlive, and given up idleTimeout later.
	keepAlive   = 600 * time.Millisecond
	idleTimeout = 2200 * time.Millisecond

	greetTimeout = 5 * time.Second
	flushTimeout = 500 * time.Millisecond

	strangerTimeout = 30 * time.Second
	// A stranger's link is safe from eviction for strangerGrace, and an
	// oversized frame waits that long for a verdict on the frames before it.
	strangerGrace = 3 * time.Second

	// QUIC repeats its first packet after 0.2, 0.6 and 1.4 s, so starting afresh
	// after quickDial keeps the packets to an absent peer under a second apart.
	quickDial   = 1350 * time.Millisecond
	patientDial = 4 * time.Second

	firstRetry = 100 * time.Millisecond
	quickRetry = time.Second
	quickSpell = 3 * time.Minute // how long an absent peer gets quick retries
	slowRetry  = 10 * time.Second
)
