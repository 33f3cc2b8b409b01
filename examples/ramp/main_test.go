package main

import (
	"testing"

	"github.com/canvassdb/canvass/examples/internal/extest"
)

func TestEmergencyTakesATugAndARoutineClaimLoses(t *testing.T) {
	desk := extest.Start(t, run, "")
	handheld := extest.Start(t, run, desk.Say("invite", `canvass1\w+`))
	handheld.SetOnline(false)
	desk.Say("assign tug-1 CV1", "confirmed: tug-1 CV1, tug-2 free")
	desk.Say("assign tug-2 CV2", "confirmed: tug-1 CV1, tug-2 CV2")
	handheld.Say("assign tug-1 CV3", "expected: tug-1 CV3, tug-2 free")
	handheld.Say("emergency tug-2 CV9", "expected: tug-1 CV3, tug-2 CV9")

	handheld.SetOnline(true)
	handheld.Expect("assign tug-1 CV3 was rejected: .*no such tug is free")
	desk.Expect("confirmed: tug-1 CV1, tug-2 CV9")
	desk.Say("free tug-2 CV2", "refused: .*not on that flight")
	desk.Say("free tug-1 CV1", "confirmed: tug-1 free, tug-2 CV9")
}
