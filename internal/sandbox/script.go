package sandbox

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Words joins the words of a command for [Command.Script], so that each stays text.
func Words(words ...string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@%+,"
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.Trim(word, plain) != "" {
			quoted[i] = Quote(word)
		}
	}
	return strings.Join(quoted, " ")
}

// Quote gives any text as one word, in single quotes.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// MaxArgument stays under Linux's limit of 128 KiB for one argument or variable.
const MaxArgument = 120 << 10

// Unlist moves a script into as many variables as it needs. It returns those variables, and a short runner
// that takes them out of the environment and runs the script. The runner has no word that "pkill -f" is likely to be given.
func Unlist(script string) (runner string, env []string) {
	var names []string
	for script != "" || names == nil {
		n := min(len(script), MaxArgument)
		for n < len(script) && n < MaxArgument+utf8.UTFMax && !utf8.RuneStart(script[n]) {
			n++
		}
		name := fmt.Sprint("_B_", strings.Repeat("_", len(names)))
		names = append(names, name)
		env = append(env, name+"="+script[:n])
		script = script[n:]
	}
	// The space keeps eval from taking a script that starts with a dash for an option.
	return fmt.Sprintf(`_b_=$%s;unset %s;eval " $_b_"`, strings.Join(names, "$"), strings.Join(names, " ")), env
}
