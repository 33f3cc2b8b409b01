//go:build netns || torture

package e2e

import (
	"fmt"
	"testing"
	"time"
)

// promptly is how soon a cluster must be over a takeover or a move.
const promptly = 5 * time.Second

func TestTakeoverIsPrompt(t *testing.T) {
	for dead := 1; dead <= 2; dead++ {
		t.Run(fmt.Sprintf("top %d killed", dead), func(t *testing.T) {
			if took := takeover(t, dead); took > promptly {
				t.Errorf("the takeover took %v, over %v", took, promptly)
			}
		})
	}
}
