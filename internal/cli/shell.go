package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/peterh/liner"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/ingest"
)

// draft is what has been typed into the shell and not yet run.
type draft struct {
	// complete holds whole statements, and rest the start of the next.
	complete []string
	rest     string
	// begun is set between BEGIN and COMMIT.
	begun bool
}

func (d *draft) empty() bool { return len(d.complete) == 0 && d.rest == "" && !d.begun }

// add takes a line, and returns the transactions that it completes. Statements
// that share a line are one transaction, as are those from BEGIN to COMMIT.
func (d *draft) add(line string) (ready []string, err error) {
	var stmts []string
	stmts, d.rest = ingest.Split(d.rest + line + "\n")
	flush := func() {
		if len(d.complete) > 0 {
			ready, d.complete = append(ready, strings.Join(d.complete, "\n")), nil
		}
	}
	for _, stmt := range stmts {
		switch word := verb(stmt); {
		case word == "BEGIN" && d.begun:
			err = errors.New("a transaction is already open; COMMIT or ROLLBACK it first")
		case word == "BEGIN":
			flush()
			d.complete, d.begun = []string{stmt}, true
		case (word == "COMMIT" || word == "END" || word == "ROLLBACK") && !d.begun:
			*d = draft{}
			return ready, errors.New("there is no BEGIN to end; outside one, each line is a transaction of its own")
		case word == "ROLLBACK" && strings.Contains(strings.ToUpper(strings.Join(strings.Fields(stmt), " ")), " TO "):
			err = errors.New("ROLLBACK TO is not supported; ROLLBACK drops the whole transaction")
		case word == "ROLLBACK":
			d.complete, d.begun = nil, false
		case word == "COMMIT" || word == "END":
			d.complete, d.begun = append(d.complete, stmt), false
			flush()
		default:
			d.complete = append(d.complete, stmt)
		}
	}
	if !d.begun && d.rest == "" {
		flush()
	}
	return ready, err
}

// shell reads and runs SQL until .quit or the end of input.
func (s *session) shell(ctx context.Context) error {
	if s.write.Key != "" {
		return usage("--id names one transaction, so it needs SQL")
	}
	first, cancel := context.WithTimeout(ctx, answerTime)
	status, err := s.c.Status(first)
	cancel()
	if err != nil {
		return err
	}
	_ = s.say("Canvass %s: node %s, cluster %s. End statements with ; and type .help for more.", s.version, status.Name, status.Cluster)

	editor := liner.NewLiner()
	defer editor.Close()
	editor.SetCtrlCAborts(true)
	editor.SetMultiLineMode(true)
	editor.SetTabCompletionStyle(liner.TabPrints)
	editor.SetWordCompleter(completeLine)
	history := openHistory(editor, s.note)

	var (
		d      draft
		prompt string
	)
	for {
		if d.empty() {
			prompt = s.prompt(ctx, status.Cluster)
		}
		line, err := editor.Prompt(d.prompt(prompt))
		switch {
		case errors.Is(err, liner.ErrPromptAborted):
			s.drop(&d)
		case errors.Is(err, io.EOF):
			fmt.Fprintln(s.out)
			s.drop(&d)
			return nil
		case err != nil:
			return err
		default:
			if err := s.enter(ctx, &d, line); errors.Is(err, errQuit) {
				s.drop(&d)
				return nil
			} else if err != nil {
				s.complain(err)
			}
		}
		history.add(line, d.rest == "")
	}
}

func (s *session) drop(d *draft) {
	if d.begun {
		s.note("The open transaction was dropped; none of it was sent.")
	}
	*d = draft{}
}

// enter acts on one line. Ctrl-C ends only what that line began.
func (s *session) enter(ctx context.Context, d *draft, line string) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	if command := strings.TrimSpace(line); d.rest == "" && strings.HasPrefix(command, ".") {
		return s.dot(ctx, command)
	}
	wasBegun := d.begun
	ready, err := d.add(line)
	for _, sql := range ready {
		if err := s.run(ctx, sql); err != nil {
			s.complain(err)
		}
	}
	if d.begun && !wasBegun {
		s.note("Nothing runs until COMMIT, which sends it all as one transaction. ROLLBACK drops it.")
	}
	return err
}

// prompt shows whatever makes an answer less than final.
func (s *session) prompt(ctx context.Context, cluster string) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var marks []string
	if s.level != "" && s.level != canvass.Local {
		marks = append(marks, string(s.level))
	}
	status, err := s.c.Status(ctx)
	switch {
	case err != nil:
		marks = append(marks, "no answer")
	case status.Fault != "":
		marks = append(marks, "fault")
	case !status.Majority:
		marks = append(marks, "cut off")
	}
	if status.Pending > 0 {
		marks = append(marks, fmt.Sprintf("%d pending", status.Pending))
	}
	if len(marks) == 0 {
		return text.Line(cluster) + "> "
	}
	return fmt.Sprintf("%s (%s)> ", text.Line(cluster), strings.Join(marks, ", "))
}

func (d *draft) prompt(first string) string {
	next := "...> "
	switch {
	case d.empty():
		return first
	case d.begun && d.rest == "":
		next = "txn> "
	}
	return strings.Repeat(" ", max(text.Width(first)-len(next), 0)) + next
}

// completeLine completes dot commands. In SQL a tab is a space, so that pasted
// text keeps its words apart.
func completeLine(line string, pos int) (head string, words []string, tail string) {
	runes := []rune(line)
	head, tail = string(runes[:pos]), string(runes[pos:])
	if !strings.HasPrefix(head, ".") {
		return head, []string{" "}, tail
	}
	for _, name := range []string{".help", ".level", ".mode", ".quit", ".schema", ".status", ".tables"} {
		if strings.HasPrefix(name, head) {
			words = append(words, name)
		}
	}
	if words == nil {
		return head, nil, tail
	}
	return "", words, tail
}
