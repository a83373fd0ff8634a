package sandbox

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// MaxArgument stays under Linux's limit of 128 KiB for one argument or variable.
const MaxArgument = 120 << 10

// Unlist moves a script into variables, which it may need several of. It returns them, and a short script
// that takes them out of the environment and runs the first. That has no word which "pkill -f" is likely to be given.
func Unlist(script string) (runner string, env []string) {
	var names []string
	for script != "" || names == nil {
		n := min(len(script), MaxArgument)
		for n < len(script) && n < MaxArgument+utf8.UTFMax && !utf8.RuneStart(script[n]) {
			n++
		}
		name := fmt.Sprint("_B_", strings.Repeat("_", len(names)))
		names, env = append(names, name), append(env, name+"="+script[:n])
		script = script[n:]
	}
	// The space keeps eval from taking a script that starts with a dash for an option.
	return fmt.Sprintf(`_b_=$%s;unset %s;eval " $_b_"`, strings.Join(names, "$"), strings.Join(names, " ")), env
}
