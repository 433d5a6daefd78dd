package mute

import (
	"log"
	"strings"
	"testing"
)

func TestTheLogIsSilentUntilItsLastUserIsDone(t *testing.T) {
	var written strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&written)
	first, second := Log(), Log()
	first()
	log.Print("hidden")
	second()
	log.Print("shown")
	if got := written.String(); strings.Contains(got, "hidden") || !strings.Contains(got, "shown") {
		t.Errorf("the log has %q", got)
	}
}
