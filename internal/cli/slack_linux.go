package cli

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// relaxTimers lets the kernel wake this process's threads up to a millisecond
// late. Go's monitor thread otherwise polls every 20 µs after each burst of work,
// which is dear on a small machine. A build that links C cannot ask, and only
// goes without the saving.
func relaxTimers() {
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0)
}
