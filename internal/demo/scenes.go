package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/canvassdb/canvass"
)

// order is the body of a request to a control. Each control reads only its own fields.
type order struct {
	Device string `json:"device"`
	Peer   string `json:"peer"`
	On     bool   `json:"on"`
	// Side is where the handheld goes: "terminal", "apron" or "between".
	Side string `json:"side"`
}

// scene is a control. It returns a note that says what happened and what to try next.
type scene func(context.Context, order) (note string, err error)

// director plays the scenes, one at a time.
type director struct {
	*world
	playing  sync.Mutex
	meetings int
}

func (d *director) scenes() map[string]scene {
	return map[string]scene{
		"link": d.link, "power": d.power, "walk": d.walk, "restore": d.restore, "scatter": d.scatter,
		"meet": d.nextMeeting, "clash": d.clash, "emergency": d.emergency, "kill": d.killLightServer,
	}
}

func checkDevices(names ...string) error {
	for _, name := range names {
		if !slices.Contains(devices(), name) {
			return fmt.Errorf("there is no device %.40q; there are %v", name, devices())
		}
	}
	return nil
}

func (d *director) link(_ context.Context, o order) (string, error) {
	if err := checkDevices(o.Device, o.Peer); err != nil {
		return "", err
	}
	if o.Device == o.Peer {
		return "", errors.New("a link needs two different devices")
	}
	d.setLink(between(o.Device, o.Peer), o.On)
	if o.On {
		return fmt.Sprintf("%s and %s are in range again.", o.Device, o.Peer), nil
	}
	return fmt.Sprintf("The link between %s and %s is cut. Others still forward for them, if they can.", o.Device, o.Peer), nil
}

func (d *director) power(ctx context.Context, o order) (string, error) {
	if err := checkDevices(o.Device); err != nil {
		return "", err
	}
	if o.On {
		return o.Device + " has restarted from its disk.", d.switchOn(ctx, o.Device, "")
	}
	return o.Device + " is off. Its pending work and its votes are on its disk.", d.switchOff(o.Device)
}

func (d *director) walk(_ context.Context, o order) (string, error) {
	terminal, apron := []string{office, gateA}, []string{gateB, hangar}
	var note string
	switch o.Side {
	case "terminal":
		terminal, note = append(terminal, handheld), "The handheld is in the terminal, with office and gate-a. It brings all that it has heard; view either to see what is decided."
	case "apron":
		apron, note = append(apron, handheld), "The handheld is on the apron, with gate-b and hangar. It brings all that it has heard; view either to see what is decided."
	case "between":
		note = "The handheld is out of range of both groups, so neither has a majority."
	default:
		return "", fmt.Errorf("there is no side %.40q; there are terminal, apron and between", o.Side)
	}
	d.group(terminal, apron)
	return note, nil
}

func (d *director) restore(ctx context.Context, _ order) (string, error) {
	d.group(devices())
	for _, name := range devices() {
		if err := d.switchOn(ctx, name, ""); err != nil {
			return "", err
		}
	}
	return "Every device is on, and every link is restored.", nil
}

func (d *director) scatter(ctx context.Context, _ order) (string, error) {
	return "Every device is alone. Assign a gate, then let them meet in pairs and watch the votes travel.", d.isolate(ctx)
}

func (d *director) nextMeeting(ctx context.Context, _ order) (string, error) {
	for range devices() {
		pair := rota(d.meetings)
		d.meetings++
		if d.node(pair[0]) == nil || d.node(pair[1]) == nil {
			continue
		}
		if err := d.isolate(ctx); err != nil {
			return "", err
		}
		d.group(pair)
		return fmt.Sprintf("%s and %s meet, and swap transactions and votes. Nobody else is in touch.", pair[0], pair[1]), nil
	}
	return "", errors.New("too few devices are on for the next meeting; switch some on")
}

// stage goes back to the morning's plan, so that a scene can be played again, and
// then has gate-a and gate-b each make a write while every device is alone.
func (d *director) stage(ctx context.Context, atA, atB canvass.Write) error {
	if err := d.reunite(ctx); err != nil {
		return err
	}
	if _, err := d.queue(ctx, office, canvass.SQL(morningPlan)); err != nil {
		return err
	}
	if err := d.reunite(ctx); err != nil {
		return err
	}
	if err := d.isolate(ctx); err != nil {
		return err
	}
	if _, err := d.queue(ctx, gateA, atA); err != nil {
		return err
	}
	_, err := d.queue(ctx, gateB, atB)
	return err
}

func (d *director) clash(ctx context.Context, _ order) (string, error) {
	const assign = "UPDATE flights SET gate = ? WHERE code = ?"
	if err := d.stage(ctx, canvass.SQL(assign, "A3", "CV472"), canvass.SQL(assign, "A3", "CV588")); err != nil {
		return "", err
	}
	_, err := d.walk(ctx, order{Side: "between"})
	return "gate-a gave A3 to CV472, and gate-b gave it to CV588. Each side has two votes of five. " +
		"Walk the handheld to one side to cast the third, then to the other with the news. View gate-a and gate-b to see which is told that it lost.", err
}

func (d *director) emergency(ctx context.Context, _ order) (string, error) {
	const claim = "UPDATE flights SET tug = ? WHERE code = ?"
	urgent := canvass.SQL(claim, "T3", "CV588")
	urgent.Priority = canvass.MaxPriority
	if err := d.stage(ctx, canvass.SQL(claim, "T3", "CV330"), urgent); err != nil {
		return "", err
	}
	return "gate-a claimed the last tug, T3, for CV330. Later gate-b claimed it for an emergency on CV588, at priority 9. " +
		"The two have met, so one agent carries both claims, the urgent one first. View gate-a, then restore everything.", d.meet(ctx, []string{gateA, gateB})
}

// killLightServer switches off the one that the most devices name, since each
// group that is cut off has its own.
func (d *director) killLightServer(context.Context, order) (string, error) {
	named, victim := map[string]int{}, ""
	for _, name := range devices() {
		if holder := d.status(name).LightServer; d.node(holder) != nil {
			if named[holder]++; named[holder] > named[victim] {
				victim = holder
			}
		}
	}
	if victim == "" {
		return "", errors.New("no light server is on; wait for the election, or switch a device on")
	}
	return victim + " was the light server, and is off. Watch the star move to the highest-ranked survivor. " +
		"Writes need only a majority: view another device and make one.", d.switchOff(victim)
}
