package e2e

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"
)

type kind int

const (
	transfer kind = iota // moves money between two accounts
	swap                 // puts its own number in a register, and returns what was there
	read                 // a linearizable read of a register
)

// answer is what a client was told.
type answer int

const (
	committed answer = iota
	pending
	refused // rejected, or not stored
	unknown // no answer came
)

// op is one request of a history. A write that takes effect adds a ledger row with its number.
type op struct {
	number    int64
	kind      kind
	via       *node
	register  int64
	call, end int64 // nanoseconds since the history began
	answer    answer
	txn       string
	saw       int64
}

// ledger maps a write's number to the value that it saw, once for each time that it ran.
type ledger map[int64][]int64

// checkExactlyOnce holds each write to what its client was told. A pending one
// that is known to have been rejected since must be marked refused.
func checkExactlyOnce(history []op, rows ledger) error {
	var problems []error
	txns, found := map[string]bool{}, 0
	for _, o := range history {
		if o.kind == read {
			continue
		}
		ran := len(rows[o.number])
		found += min(ran, 1)
		switch {
		case ran > 1:
			problems = append(problems, fmt.Errorf("write %d (%s) was repeated: it ran %d times", o.number, o.txn, ran))
		case ran == 0 && (o.answer == committed || o.answer == pending):
			problems = append(problems, fmt.Errorf("write %d (%s) was acknowledged and is lost", o.number, o.txn))
		case ran == 1 && o.answer == refused:
			problems = append(problems, fmt.Errorf("write %d (%s) was refused and ran", o.number, o.txn))
		case o.txn != "" && txns[o.txn]:
			problems = append(problems, fmt.Errorf("two writes were given the ID %s", o.txn))
		}
		txns[o.txn] = true
	}
	problems = problems[:min(len(problems), 20)]
	return errors.Join(append(problems, unless(found == len(rows), "%d writes that nobody sent ran", len(rows)-found))...)
}

// checkLinearizable checks the registers. A swap that ran with its client not
// told may have taken effect at any time after its call.
func checkLinearizable(history []op, rows ledger) error {
	byRegister := map[int64][]porcupine.Operation{}
	for _, o := range history {
		switch {
		case o.kind == transfer:
			continue
		case o.answer == committed:
		case len(rows[o.number]) > 0:
			o.saw, o.end = rows[o.number][0], math.MaxInt64
		default:
			continue
		}
		byRegister[o.register] = append(byRegister[o.register], porcupine.Operation{Input: o, Call: o.call, Return: o.end})
	}
	model := porcupine.Model{
		Init: func() any { return int64(0) },
		Step: func(state, input, _ any) (bool, any) {
			o := input.(op)
			if o.kind == swap {
				return o.saw == state, o.number
			}
			return o.saw == state, state
		},
	}
	for register, ops := range byRegister {
		if result := porcupine.CheckOperationsTimeout(model, ops, patience); result != porcupine.Ok {
			return fmt.Errorf("the %d operations on register %d are not shown to be linearizable: %s", len(ops), register, result)
		}
	}
	return nil
}

func TestChecksCatchDoctoredHistories(t *testing.T) {
	for name, c := range map[string]struct {
		doctor func(h []op, rows ledger)
		want   string
	}{
		"honest":                {func([]op, ledger) {}, ""},
		"unanswered write ran":  {func(_ []op, rows ledger) { rows[7] = []int64{0} }, ""},
		"committed write lost":  {func(_ []op, rows ledger) { delete(rows, 1) }, "is lost"},
		"pending write lost":    {func(_ []op, rows ledger) { delete(rows, 3) }, "is lost"},
		"write repeated":        {func(_ []op, rows ledger) { rows[1] = []int64{0, 1} }, "repeated"},
		"unanswered, repeated":  {func(_ []op, rows ledger) { rows[7] = []int64{0, 0} }, "repeated"},
		"refused write ran":     {func(_ []op, rows ledger) { rows[6] = []int64{0} }, "refused and ran"},
		"invented write":        {func(_ []op, rows ledger) { rows[99] = []int64{0} }, "nobody sent"},
		"ID given twice":        {func(h []op, _ ledger) { h[2].txn = h[0].txn }, "two writes"},
		"stale read":            {func(h []op, _ ledger) { h[1].saw = 0 }, "Illegal"},
		"read from the future":  {func(h []op, _ ledger) { h[1].saw = 3 }, "Illegal"},
		"read goes back":        {func(h []op, _ ledger) { h[3].saw, h[4].saw = 3, 1 }, "Illegal"},
		"lost update":           {func(_ []op, rows ledger) { rows[3] = []int64{0} }, "Illegal"},
		"wrong result of write": {func(h []op, _ ledger) { h[0].saw = 5 }, "Illegal"},
	} {
		history := []op{
			{number: 1, kind: swap, call: 0, end: 1, answer: committed, txn: "1-1"},
			{number: 2, kind: read, call: 2, end: 3, answer: committed, saw: 1},
			{number: 3, kind: swap, call: 4, end: 5, answer: pending, txn: "1-2"},
			{number: 4, kind: read, call: 6, end: 7, answer: committed, saw: 1},
			{number: 5, kind: read, call: 8, end: 9, answer: committed, saw: 3},
			{number: 6, kind: transfer, call: 10, end: 11, answer: refused},
			{number: 7, kind: transfer, call: 12, end: 13, answer: unknown},
		}
		rows := ledger{1: {0}, 3: {1}}
		c.doctor(history, rows)
		err := errors.Join(checkExactlyOnce(history, rows), checkLinearizable(history, rows))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
