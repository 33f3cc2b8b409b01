package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/canvassdb/canvass/internal/bench"
)

// machine is what the figures were measured on.
type machine struct {
	CPU    string  `json:"cpu"`
	Cores  int     `json:"cores"`
	Memory string  `json:"memory"`
	Fsync  float64 `json:"fsync_ms"`
	Go     string  `json:"go"`
	Etcd   string  `json:"etcd,omitempty"`
}

func describeMachine(dir string) (machine, error) {
	if err := checkDisk(dir); err != nil {
		return machine{}, err
	}
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	memory, _ := os.ReadFile("/proc/meminfo")
	etcd, _ := exec.Command("etcd", "--version").Output()
	fsync, err := timeFsync(dir)
	return machine{
		CPU: field(cpus, "model name"), Cores: runtime.NumCPU(), Memory: field(memory, "MemTotal"),
		Fsync: fsync, Go: runtime.Version(), Etcd: field(etcd, "etcd Version"),
	}, err
}

// field finds the value in a line "name: value".
func field(text []byte, name string) string {
	if m := regexp.MustCompile(`(?m)^` + name + `\s*:\s*(.*)$`).FindSubmatch(text); m != nil {
		return string(m[1])
	}
	return ""
}

// checkDisk refuses a folder in which fsync would do nothing.
func checkDisk(dir string) error {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return fmt.Errorf("-dir %s: %w", dir, err)
	}
	if kind := uint32(fs.Type); kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC {
		return fmt.Errorf("%s is in memory; give a folder on a real disk with -dir", dir)
	}
	return nil
}

// timeFsync is the median time to append 4 KiB and sync it, in milliseconds.
func timeFsync(dir string) (float64, error) {
	f, err := os.CreateTemp(dir, "canvass-bench-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	var times []float64
	for range 51 {
		began := time.Now()
		if _, err := f.Write(make([]byte, 4096)); err != nil {
			return 0, err
		}
		if err := f.Sync(); err != nil {
			return 0, err
		}
		times = append(times, bench.Millis(time.Since(began)))
	}
	return bench.Median(times), nil
}

func flushDisk(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return unix.Syncfs(int(f.Fd()))
}

// meter reads what processes use, and keeps its first error.
type meter struct{ err error }

func (m *meter) note(pid int, err error) {
	if err != nil && m.err == nil {
		m.err = fmt.Errorf("measuring process %d: %w", pid, err)
	}
}

// cpu is the user and system time that some processes have used in all.
func (m *meter) cpu(pids ...int) (total time.Duration) {
	for _, pid := range pids {
		var t unix.Timespec
		// This is the clock that clock_getcpuclockid(3) gives.
		m.note(pid, unix.ClockGettime(int32(^pid<<3|2), &t))
		total += time.Duration(t.Nano())
	}
	return total
}

// The lines of /proc/PID/status that give resident memory.
const (
	residentNow  = "VmRSS"
	residentPeak = "VmHWM"
)

// mebibytes is the resident memory of the largest of some processes.
func (m *meter) mebibytes(line string, pids ...int) (most float64) {
	for _, pid := range pids {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		m.note(pid, err)
		kib, err := strconv.ParseFloat(strings.TrimSuffix(field(status, line), " kB"), 64)
		m.note(pid, err)
		most = max(most, kib/1024)
	}
	return most
}

// idle lets processes settle, and then gives the busiest one's use of a core, in percent.
func (m *meter) idle(ctx context.Context, s settings, pids ...int) (most float64) {
	m.note(pids[0], sleep(ctx, s.Duration))
	began, before := time.Now(), map[int]time.Duration{}
	for _, pid := range pids {
		before[pid] = m.cpu(pid)
	}
	m.note(pids[0], sleep(ctx, 2*s.Duration))
	for _, pid := range pids {
		most = max(most, 100*float64(m.cpu(pid)-before[pid])/float64(time.Since(began)))
	}
	return most
}
