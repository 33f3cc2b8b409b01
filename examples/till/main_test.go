package main

import (
	"testing"

	"github.com/canvassdb/canvass/examples/internal/extest"
)

func TestCutOffTillLearnsWhatBecameOfItsSales(t *testing.T) {
	first := extest.Start(t, run, "")
	first.Say("add cider 2", "committed")
	first.Say("add cider many", "refused: cannot store TEXT")
	second := extest.Start(t, run, first.Say("invite", `canvass1\w+`))
	second.SetOnline(false)
	second.Say("sell cider", "2-1 pending")
	second.Say("sell cider", "2-2 pending")
	second.Say("sell cider", "refused: .*sold out")
	second.Say("stock", `\[\[cider 0\]\], counting 2 pending`)
	first.Say("sell cider", "committed: receipt 1")

	second.SetOnline(true)
	second.Expect("2-1 committed: receipt 2\n2-2 rejected: .*sold out")
}
