package screen_test

import (
	"runtime"
	"strings"
	"testing"
)

// Rendering holds up a command's timeout and its turn's cancel. What it allocates is a measure of its work that no load changes.
func TestRenderingCostsLittleForEachByte(t *testing.T) {
	const maxAllocatedPerByte = 5000
	wide := strings.Repeat("x", 4000)
	for name, repeated := range map[string]string{
		"up and down":             "\x1b[A\x1b[B",
		"up and newline":          "\x1bM\n",
		"saved cursor":            "\x1b7\x1b[A\x1b8",
		"a line put in and taken": "\x1b[L\x1b[M",
	} {
		output := "error: no\n" + wide + "\n" + wide + strings.Repeat(repeated, 5000) + "\nthe end\n"
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, _ := render(output, 64<<10)
		runtime.ReadMemStats(&after)
		if perByte := int(after.TotalAlloc-before.TotalAlloc) / len(output); perByte > maxAllocatedPerByte {
			t.Errorf("%s: %d bytes were allocated for each byte of output", name, perByte)
		}
		if !strings.HasPrefix(got, "error: no\n") || strings.Count(got, wide) != 2 || !strings.HasSuffix(got, "the end\n") {
			t.Errorf("%s: text was lost: %.100q", name, got)
		}
	}
}

func TestManyBarsAreRedrawnHoweverLongTheyRun(t *testing.T) {
	line := strings.Repeat("=", 70)
	output := strings.Repeat(line+"\n", 20) + strings.Repeat("\x1b[20A\x1b[71Gok\x1b[20B\r", 5000)
	if got, _ := render(output, 64<<10); got != line+"ok\n"+strings.Repeat(line+"\n", 19) {
		t.Errorf("got %.2000q", got)
	}
}
