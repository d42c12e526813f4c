package engine

import (
	"fmt"
	"strings"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/terraform/enginelog"
)

func TestAPrintedStateSurvivesHoweverLongItIs(t *testing.T) {
	for _, size := range []int{10, run.MaxLogLine + 1} {
		record := Record(t.TempDir())
		script := fmt.Sprintf(`yes chatter | head -n 20000; printf '{%s,"state":"'; head -c %d /dev/zero | tr '\0' x; `+
			`echo '","type":"log"}'; echo more`,
			enginelog.StateDumpMark, size)
		_, err := record.Run(shell(script), Watch{Line: func([]byte) {}, Thin: func() bool { return true }})
		if err != nil {
			t.Fatal(err)
		}
		dumped, err := record.DumpedState()
		if err != nil || string(dumped) != `"`+strings.Repeat("x", size)+`"` {
			t.Errorf("of %d bytes, %d survive: %v", size+2, len(dumped), err)
		}
	}
}
