package bully

import (
	"math"
	"testing"
	"time"
)

func TestDecodeSkipsLaterFieldsAndRefusesShortInput(t *testing.T) {
	want := Message{Kind: Answer, Holder: math.MaxUint32, Silent: 300}
	b := want.Encode()
	if got, err := Decode(append(b, 7, 7)); err != nil || got != want {
		t.Fatalf("got %+v, %v", got, err)
	}
	for n := range b {
		if _, err := Decode(b[:n]); err == nil {
			t.Errorf("decoded the first %d of %d bytes", n, len(b))
		}
	}
}

// Whatever decodes must survive a round trip, and leave a member with a holder
// in reach or a deadline.
func FuzzDecode(f *testing.F) {
	for kind := range Announce + 2 {
		f.Add(Message{Kind: kind, Holder: 3, Silent: 4}.Encode(), uint32(3))
	}
	f.Fuzz(func(t *testing.T, b []byte, from uint32) {
		m, err := Decode(b)
		if err != nil {
			return
		}
		if again, err := Decode(m.Encode()); err != nil || again != m {
			t.Fatalf("%+v came back as %+v, %v", m, again, err)
		}
		for _, s := range Strategies() {
			e := New(Config{Self: 2, Strategy: s})
			e.SetMembers(0, []uint32{4, 3, 2, 1})
			e.Receive(time.Millisecond, from, m)
			if _, armed := e.Deadline(); e.Holder() > 4 || armed == (e.Holder() == 4) {
				t.Fatalf("%v after %+v: holder %d, deadline set: %v", s, m, e.Holder(), armed)
			}
		}
	})
}
