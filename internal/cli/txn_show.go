package cli

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/client"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// A long script is shown in part; --json has all of it.
const (
	shownStatements = 20
	shownSQL        = 2000
)

func (a *app) showTxn(ctx context.Context, c *client.Client, args []string) error {
	t, err := c.Txn(ctx, args[0])
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(wire.Form{}.Txn(t))
	}
	var waiting string
	if t.State == canvass.Pending {
		s, err := c.Status(ctx)
		if err != nil {
			return err
		}
		waiting = s.Waiting
	}
	return writeTxn(a.out, t, waiting)
}

func writeTxn(w io.Writer, t *canvass.Txn, waiting string) error {
	var facts text.Table
	add := func(label, value string) {
		if value != "" {
			facts.Add(label, value)
		}
	}
	add("Transaction", t.ID)
	if t.Was != "" {
		add("Was", t.Was+", before this node rejoined")
	}
	if t.State == canvass.Pending {
		add("State", "pending: stored, NOT committed")
	} else {
		add("State", fmt.Sprintf("%s in round %d", t.State, t.Round))
	}
	add("Reason", t.Error)
	add("Waiting", waiting)
	add("Origin", t.Origin+", at "+t.Time.Local().Format("2006-01-02 15:04:05 MST"))
	add("What", t.Note)
	if t.Priority != 0 {
		add("Priority", strconv.Itoa(t.Priority))
	}
	add("Key", t.Key)
	add("Repeats", t.Repeats)
	if t.Changed != nil && *t.Changed {
		add("Changed", "the results differ from the tentative ones")
	}
	if d := t.Decision; d != nil {
		if d.Agent == d.Home {
			add("Agent", "sent by "+d.Home)
		} else {
			add("Agent", d.Agent+", sent by "+d.Home)
		}
		add("Route", strings.Join(d.Route, " -> "))
		add("Won", fmt.Sprintf("%s, in ballot %d", wonBy(d.WonBy), d.Ballot))
		label := "Tally"
		for _, agent := range byVotes(d.Tally) {
			add(label, fmt.Sprintf("%s for agent %s (%s)", text.Count(len(d.Tally[agent]), "vote"), agent, strings.Join(d.Tally[agent], ", ")))
			label = ""
		}
	}
	if err := facts.Write(w); err != nil {
		return err
	}
	return writeStatements(w, t)
}

func wonBy(how string) string {
	switch how {
	case "majority":
		return "by a majority"
	case "count":
		return "by count: no other agent could reach its votes"
	case "tie":
		return "by tie: equal votes go to the smaller ID"
	case "acks":
		return "by a majority's acks; the votes were not all seen here"
	default:
		return "by " + how
	}
}

func writeStatements(w io.Writer, t *canvass.Txn) error {
	const margin = "    "
	hidden := 0
	for i, stmt := range t.Statements {
		var r *canvass.Result
		if i < len(t.Results) {
			r = &t.Results[i]
		}
		if i >= shownStatements && (r == nil || r.Error == "") {
			hidden++
			continue
		}
		source := strings.TrimSpace(stmt.SQL)
		if len(source) > shownSQL {
			source = strings.ToValidUTF8(source[:shownSQL], "") + "..."
		}
		fmt.Fprintf(w, "\n%-3s %s\n", strconv.Itoa(i+1)+".", text.Indent(source, margin))
		if len(stmt.Args) > 0 {
			fmt.Fprintf(w, "%swith %s\n", margin, argumentList(stmt.Args))
		}
		switch {
		case r == nil || t.State == canvass.Pending:
		case r.Error != "":
			fmt.Fprintf(w, "%s=> failed: %s\n", margin, text.Line(r.Error))
		case t.State == canvass.Rejected:
			fmt.Fprintf(w, "%s=> rolled back\n", margin)
		case r.Columns == nil:
			fmt.Fprintf(w, "%s=> %s changed\n", margin, text.Count(r.RowsAffected, "row"))
		default:
			if err := resultTable(*r, margin).Write(w); err != nil {
				return err
			}
		}
	}
	if hidden > 0 {
		fmt.Fprintf(w, "\n...and %d more, which --json shows.\n", hidden)
	}
	return nil
}

func argumentList(args []any) string {
	var parts []string
	for _, arg := range args {
		name := ""
		if named, ok := arg.(sql.NamedArg); ok {
			name, arg = named.Name+" = ", named.Value
		}
		if s, ok := arg.(string); ok {
			arg = "'" + strings.ReplaceAll(s, "'", "''") + "'"
		}
		parts = append(parts, name+text.Value(arg))
	}
	return text.Brief(strings.Join(parts, ", "), shownSQL)
}
