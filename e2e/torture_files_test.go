//go:build torture && linux

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// peakMiB is the most memory that the node's process has had resident.
func (n *node) peakMiB() int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.process.Process.Pid))
	must(n.t, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]))
	must(n.t, err)
	return kib >> 10
}

// writeCSV writes rows of 200 bytes that do not compress much, and returns the sum of their amounts.
func writeCSV(t *testing.T, path string, rows int) (sum int64) {
	file, err := os.Create(path)
	must(t, err)
	w, random := bufio.NewWriter(file), rand.NewChaCha8([32]byte{})
	fmt.Fprintln(w, "code,amount,note")
	note := make([]byte, 91)
	for i := range rows {
		_, _ = random.Read(note)
		amount := 100_000 + int64(random.Uint64()%900_000)
		fmt.Fprintf(w, "%08d,%d,n%x\n", i, amount, note)
		sum += amount
	}
	must(t, errors.Join(w.Flush(), file.Close()))
	return sum
}

func TestLargeImportTakesBoundedMemory(t *testing.T) {
	const boundMiB = 200
	// The larger file is larger than the bound.
	for _, megabytes := range []int{100, 300} {
		t.Run(fmt.Sprintf("%d MB", megabytes), func(t *testing.T) {
			all := newTeam(t, 3)
			file, rows := filepath.Join(t.TempDir(), "sales.csv"), megabytes*5000
			sum := writeCSV(t, file, rows)
			began := time.Now()
			all[1].succeed("", "import", file)
			all.settle()
			t.Logf("%d bytes were on all three after %v", fileSize(file), time.Since(began).Round(time.Second))
			for _, n := range all {
				t.Logf("%s peaked at %d MiB resident", n.name, n.peakMiB())
				if n.peakMiB() > boundMiB {
					t.Errorf("that is over %d MiB", boundMiB)
				}
				got := fmt.Sprint(n.rows("SELECT count(*), sum(amount), min(code) FROM sales")[0])
				if want := fmt.Sprint([]any{rows, sum, "00000000"}); got != want {
					t.Errorf("%s has %s, want %s", n.name, got, want)
				}
			}
		})
	}
}

func sqlite3(t *testing.T, file, sql string) string {
	t.Helper()
	output, err := exec.Command("sqlite3", "-readonly", file, sql).CombinedOutput()
	if err != nil {
		t.Fatalf("sqlite3: %v: %s", err, output)
	}
	return strings.TrimSpace(string(output))
}

func TestBackupUnderLoadRestoresChinook(t *testing.T) {
	script := sample(t, "Chinook_Sqlite.sql")
	if _, err := exec.LookPath("sqlite3"); err != nil {
		t.Skip(err)
	}
	all := newTeam(t, 3)
	all[0].succeed(script, "sql", "--wait", patience.String())
	l := startLoad(all, 1)
	backup := filepath.Join(t.TempDir(), "backup.sqlite")
	for range 5 {
		l.awaitCommits(all)
		must(t, os.RemoveAll(backup))
		all[1].succeed("", "backup", backup)
		got := sqlite3(t, backup, "PRAGMA integrity_check; PRAGMA foreign_key_check; SELECT count(*) FROM ("+unbalanced+")")
		if got != "ok\n0" {
			t.Fatalf("the backup is not consistent: %s", got)
		}
	}
	l.verify(all)

	fresh := newTeam(t, 3)
	fresh[0].succeed("", "import", backup)
	fresh.agree()
	if got := fresh[2].countRows("[A-Z]*"); got != chinookRows {
		t.Errorf("%d rows, want %d", got, chinookRows)
	}
	again := filepath.Join(t.TempDir(), "again.sqlite")
	fresh[2].succeed("", "backup", again)

	// The reference is the script as sqlite3 itself loads it.
	reference := filepath.Join(t.TempDir(), "reference.sqlite")
	loader := exec.Command("sqlite3", reference)
	loader.Stdin = strings.NewReader(script)
	must(t, loader.Run())
	const tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB '[A-Z]*' ORDER BY name"
	queries := []string{
		"SELECT t.name, c.* FROM (" + tables + ") t, pragma_table_info(t.name) c",
		"SELECT t.name, k.* FROM (" + tables + ") t, pragma_foreign_key_list(t.name) k",
		"SELECT t.name, i.name, i.[unique], c.* FROM (" + tables + ") t, pragma_index_list(t.name) i, pragma_index_xinfo(i.name) c ORDER BY 1, 2, 4",
	}
	for _, table := range strings.Fields(sqlite3(t, reference, tables)) {
		queries = append(queries, "SELECT * FROM "+table+" ORDER BY 1, 2")
	}
	for _, sql := range queries {
		if want := sqlite3(t, reference, sql); want == "" || sqlite3(t, again, sql) != want {
			t.Errorf("the new cluster differs from the script in: %s", sql)
		}
	}
	if sqlite3(t, again, ".sha3sum") != sqlite3(t, backup, ".sha3sum") {
		t.Error("the new cluster's rows differ from the backup's")
	}
}
