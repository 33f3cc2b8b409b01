package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/peterh/liner"
)

// maxHistoryEntry is below the longest line that the editor reads back.
const maxHistoryEntry = 4000

// history keeps what is typed in a file that only its user can read.
type history struct {
	editor *liner.State
	warn   func(format string, args ...any)
	// path is empty if the history is not kept.
	path string
	// lines holds the start of an unfinished statement.
	lines []string
}

func openHistory(editor *liner.State, warn func(string, ...any)) *history {
	h := &history{editor: editor, warn: warn}
	var set bool
	if h.path, set = os.LookupEnv("CANVASS_HISTORY_FILE"); !set {
		if home, err := os.UserHomeDir(); err == nil {
			h.path = filepath.Join(home, ".canvass_history")
		}
	}
	if f, err := os.Open(h.path); err == nil {
		_, _ = editor.ReadHistory(f) // Whatever could be read is worth having.
		_ = f.Close()
	}
	return h
}

// add takes a line. A statement of several is recalled as one, unless a comment
// would then swallow the rest.
func (h *history) add(line string, finished bool) {
	if line = strings.TrimSpace(line); line != "" {
		h.lines = append(h.lines, line)
	}
	if !finished && !strings.Contains(line, "--") {
		return
	}
	entry := strings.Join(h.lines, " ")
	if h.lines = nil; entry == "" || len(entry) > maxHistoryEntry {
		return
	}
	if h.editor.AppendHistory(entry); h.path == "" {
		return
	}
	_, err := replaceFile(h.path, func(w io.Writer) error {
		_, err := h.editor.WriteHistory(w)
		return err
	})
	if err != nil {
		h.warn("The history will not be kept: %v", err)
		h.path = ""
	}
}
