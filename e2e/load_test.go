package e2e

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/client"
)

const (
	accounts  = 8
	registers = 8
	opening   = 100 // each account's first balance
	overdraft = "CHECK constraint failed"
)

// The ledger has no key, so that a repeat would show as a second row.
const bankSchema = `
CREATE TABLE accounts(id INTEGER PRIMARY KEY, opening INTEGER, balance INTEGER CHECK(balance >= 0));
CREATE TABLE registers(id INTEGER PRIMARY KEY, value INTEGER);
CREATE TABLE ledger(op INTEGER, saw INTEGER, payer INTEGER, payee INTEGER, amount INTEGER);
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT ?) INSERT INTO accounts SELECT i, ?, ? FROM n;
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT ?) INSERT INTO registers SELECT i, 0 FROM n`

// unbalanced selects the accounts whose balance does not follow from the ledger.
const unbalanced = `SELECT id, balance FROM accounts WHERE balance < 0 OR balance != opening
	+ (SELECT total(amount) FROM ledger WHERE payee = id) - (SELECT total(amount) FROM ledger WHERE payer = id)`

// load is two clients on each node, who transfer money, swap and read
// registers, and keep a history of what they were told.
type load struct {
	t     *testing.T
	began time.Time
	stop  func()

	mu      sync.Mutex
	numbers int64
	history []op
	// lastCommit is when the latest write that committed through a node was called.
	lastCommit map[*node]time.Time
}

func startLoad(all team, seed uint64) *load {
	t := all[0].t
	t.Helper()
	all[0].commit(bankSchema, accounts, opening, opening, registers)
	all.settle()
	l := &load{t: t, began: time.Now(), lastCommit: map[*node]time.Time{}}
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for i, n := range slices.Concat(all, all) {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		clients.Go(func() {
			for ctx.Err() == nil {
				if api := n.api.Load(); api != nil {
					l.request(n, api, random)
				}
				time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond)
			}
		})
	}
	l.stop = func() { cancel(); clients.Wait() }
	t.Cleanup(l.stop)
	return l
}

func (l *load) request(via *node, api *client.Client, random *rand.Rand) {
	ctx, cancel := context.WithTimeout(l.t.Context(), 2*time.Second)
	defer cancel()
	l.mu.Lock()
	l.numbers++
	o := op{number: l.numbers, kind: kind(random.IntN(3)), via: via, register: random.Int64N(registers)}
	l.mu.Unlock()
	called := time.Now()
	if o.kind == read {
		l.read(ctx, api, &o)
	} else {
		l.write(ctx, api, &o, random)
	}
	o.call, o.end = int64(called.Sub(l.began)), int64(time.Since(l.began))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.history = append(l.history, o)
	if o.kind != read && o.answer == committed && called.After(l.lastCommit[via]) {
		l.lastCommit[via] = called
	}
}

func (l *load) read(ctx context.Context, api *client.Client, o *op) {
	result, err := api.Query(ctx, canvass.Linearizable, "SELECT value, (SELECT sum(balance) FROM accounts) FROM registers WHERE id = ?", o.register)
	if err != nil {
		o.answer = unknown
		return
	}
	if total := result.Values[0][1].(int64); total != accounts*opening {
		l.t.Errorf("%s shows %d in the bank, not %d", o.via.name, total, accounts*opening)
	}
	o.saw = result.Values[0][0].(int64)
}

func (l *load) write(ctx context.Context, api *client.Client, o *op, random *rand.Rand) {
	w := canvass.Write{Priority: random.IntN(3), Statements: []canvass.Statement{
		canvass.Stmt("INSERT INTO ledger(op, saw) SELECT ?, value FROM registers WHERE id = ? RETURNING saw", o.number, o.register),
		canvass.Stmt("UPDATE registers SET value = ? WHERE id = ?", o.number, o.register),
	}}
	if o.kind == transfer {
		payer, payee, amount := random.IntN(accounts), random.IntN(accounts), 1+random.IntN(opening/2)
		// The statement that can fail is last, so that a rejection has something to undo.
		w.Statements = []canvass.Statement{
			canvass.Stmt("INSERT INTO ledger VALUES(?, 0, ?, ?, ?) RETURNING saw", o.number, payer, payee, amount),
			canvass.Stmt("UPDATE accounts SET balance = balance + ? WHERE id = ?", amount, payee),
			canvass.Stmt("UPDATE accounts SET balance = balance - ? WHERE id = ?", amount, payer),
		}
	}
	send := []func(context.Context, canvass.Write) (*canvass.Txn, error){api.Execute, api.Execute, api.Submit, api.Queue}
	txn, err := send[random.IntN(len(send))](ctx, w)
	if txn != nil {
		o.txn = txn.ID
	}
	switch {
	case errors.Is(err, canvass.ErrPending), err == nil && txn.State == canvass.Pending:
		o.answer = pending
	case err == nil && txn.State == canvass.Committed:
		o.answer, o.saw = committed, txn.Results[0].Values[0][0].(int64)
	case errors.Is(err, canvass.ErrRejected) && strings.Contains(err.Error(), overdraft),
		errors.Is(err, canvass.ErrNoMajority), errors.Is(err, canvass.ErrUnavailable), errors.Is(err, client.ErrNoNode):
		o.answer = refused
	default:
		if o.answer = unknown; !errors.Is(err, client.ErrUnknownOutcome) && ctx.Err() == nil {
			l.t.Errorf("%s answered a write with %+v, %v", o.via.name, txn, err)
		}
	}
}

// awaitCommits waits until a write sent from now on has committed through each node.
func (l *load) awaitCommits(through team) {
	l.t.Helper()
	now := time.Now()
	for _, n := range through {
		eventually(l.t, "a commit through "+n.name, func() error {
			l.mu.Lock()
			defer l.mu.Unlock()
			return unless(l.lastCommit[n].After(now), "none since %v", l.lastCommit[n])
		})
	}
}

// verify ends the load, and checks the history against what the nodes hold.
func (l *load) verify(all team) {
	t := l.t
	t.Helper()
	l.stop()
	all.agree()
	rows := ledger{}
	for _, row := range all[0].rows("SELECT op, saw FROM ledger") {
		rows[row[0].(int64)] = append(rows[row[0].(int64)], row[1].(int64))
	}
	var writes [unknown + 1]int
	reads := 0
	for i, o := range l.history {
		if o.kind != read {
			writes[o.answer]++
		} else if o.answer == committed {
			reads++
		}
		// An overdraft is the only excuse for a stored write not to run.
		if o.answer == pending && len(rows[o.number]) == 0 && o.via.process != nil {
			txn, err := o.via.api.Load().Txn(t.Context(), o.txn)
			if err == nil && txn.State == canvass.Rejected && strings.Contains(txn.Error, overdraft) {
				l.history[i].answer = refused
			}
		}
	}
	t.Logf("writes: %d committed, %d pending, %d rejected or refused, %d unanswered; %d linearizable reads",
		writes[committed], writes[pending], writes[refused], writes[unknown], reads)
	must(t, errors.Join(checkExactlyOnce(l.history, rows), checkLinearizable(l.history, rows)))
	if wrong := all[0].rows(unbalanced); len(wrong) > 0 {
		t.Fatalf("these balances do not follow from the ledger: %v", wrong)
	}
}
