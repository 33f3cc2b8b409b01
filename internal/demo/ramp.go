package demo

import (
	"context"
	"fmt"

	"github.com/canvassdb/canvass"
)

// stock is how many drums the story starts with, and salesEach how many each device sells.
const stock, salesEach = 10, 3

// The airlines and flights are made up.
const rampSchema = `
CREATE TABLE gates(name TEXT PRIMARY KEY);
CREATE TABLE tugs(name TEXT PRIMARY KEY);
CREATE TABLE flights(
  code TEXT PRIMARY KEY, origin TEXT NOT NULL, due TEXT NOT NULL,
  gate TEXT UNIQUE REFERENCES gates, tug TEXT UNIQUE REFERENCES tugs);
CREATE TABLE stock(item TEXT PRIMARY KEY, qty INTEGER NOT NULL CHECK(qty >= 0));
CREATE TABLE sales(id TEXT PRIMARY KEY DEFAULT (uuid()), item TEXT REFERENCES stock, seller TEXT);
INSERT INTO gates VALUES ('A1'), ('A2'), ('A3'), ('B1'), ('B2');
INSERT INTO tugs VALUES ('T1'), ('T2'), ('T3');
INSERT INTO flights(code, origin, due) VALUES
  ('CV101', 'Oslo', '09:05'), ('CV214', 'Lisbon', '09:20'), ('CV330', 'Tallinn', '09:35'),
  ('CV472', 'Dublin', '09:50'), ('CV588', 'Vienna', '10:10')`

// morningPlan leaves one tug free, and two flights with no gate. It can be run again.
const morningPlan = `
UPDATE flights SET gate = NULL, tug = NULL;
UPDATE flights SET gate = 'A1', tug = 'T1' WHERE code = 'CV101';
UPDATE flights SET gate = 'B1', tug = 'T2' WHERE code = 'CV214';
UPDATE flights SET gate = 'A2' WHERE code = 'CV330'`

const crewSchema = `
CREATE TABLE crews(name TEXT PRIMARY KEY, size INTEGER NOT NULL CHECK(size > 0));
CREATE TABLE jobs(
  flight TEXT, task TEXT, crew TEXT UNIQUE REFERENCES crews, PRIMARY KEY(flight, task));
INSERT INTO crews VALUES ('Red', 4), ('Blue', 3), ('Green', 3);
INSERT INTO jobs VALUES ('CV101', 'bags', 'Red'), ('CV101', 'de-ice', 'Blue'), ('CV214', 'bags', NULL)`

// found starts the five devices as the voters of one cluster, with the ramp's tables.
func (w *world) found(ctx context.Context) error {
	if err := w.switchOn(ctx, office, ""); err != nil {
		return err
	}
	db, err := w.db(office)
	if err != nil {
		return err
	}
	token, err := prepare(ctx, db, len(devices())-1, canvass.Stmt(rampSchema), canvass.Stmt(morningPlan),
		canvass.Stmt("INSERT INTO stock VALUES ('de-icer', ?)", stock))
	if err != nil {
		return err
	}
	for _, name := range devices()[1:] {
		if err := w.switchOn(ctx, name, token); err != nil {
			return err
		}
	}
	return w.reunite(ctx)
}

// openRamp follows the story: it restores the links, and founds a second cluster
// on three of the devices.
func (w *world) openRamp(ctx context.Context) error {
	if err := w.reunite(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	crews, err := w.node(office).Create(ctx, "crews")
	if err != nil {
		return err
	}
	joiners := []string{hangar, handheld}
	token, err := prepare(ctx, crews, len(joiners), canvass.Stmt(crewSchema))
	if err != nil {
		return err
	}
	for _, name := range joiners {
		if _, err := w.node(name).Join(ctx, token); err != nil {
			return fmt.Errorf("%s joining the crews: %w", name, err)
		}
	}
	return nil
}

// prepare fills a new cluster, and returns an invitation to it.
func prepare(ctx context.Context, db *canvass.Cluster, joiners int, setup ...canvass.Statement) (string, error) {
	if _, err := db.Execute(ctx, canvass.Write{Statements: setup}); err != nil {
		return "", fmt.Errorf("creating the tables of %s: %w", db.Name(), err)
	}
	invitation, err := db.Invite(ctx, canvass.InviteOptions{Uses: joiners})
	if err != nil {
		return "", err
	}
	return invitation.Token, nil
}

// queue stores a write on a device, and returns its ID.
func (w *world) queue(ctx context.Context, device string, write canvass.Write) (string, error) {
	db, err := w.db(device)
	if err != nil {
		return "", err
	}
	txn, err := db.Queue(ctx, write)
	if err != nil {
		return "", fmt.Errorf("writing on %s: %w", device, err)
	}
	return txn.ID, nil
}
