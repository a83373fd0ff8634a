package test

import (
	"fmt"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/rogpeppe/go-internal/testscript"
)

// stableNames replaces what differs from one run of a story to the next: paths, ports, IDs, times and sizes.
type stableNames struct {
	pairs []string       // Each value is followed by its name, as strings.NewReplacer takes them.
	count map[string]int // count holds the number of IDs of each kind so far.
	known map[string]bool
}

func newStableNames(w *world) *stableNames {
	return &stableNames{
		pairs: []string{w.dir, "$WORK", w.root, "$HOME", w.model.URL, "$MODEL_URL"},
		count: map[string]int{}, known: map[string]bool{},
	}
}

var randomIDs = map[string]*regexp.Regexp{
	"APPROVAL": regexp.MustCompile(`\b(ap_[a-z2-7]{12})\b`),
	"SESSION":  regexp.MustCompile(`(?m)^session ([a-z2-7]{12}) `),
}

// learn names each new ID in a text, as in $APPROVAL1, and sets the variable of that name for the script.
func (n *stableNames) learn(ts *testscript.TestScript, text string) {
	for kind, pattern := range randomIDs {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			id := match[1]
			if n.known[id] {
				continue
			}
			n.known[id] = true
			n.count[kind]++
			name := fmt.Sprint(kind, n.count[kind])
			n.pairs = append(n.pairs, id, "$"+name)
			ts.Setenv(name, id)
		}
	}
}

// Counts of input tokens vary because the mock derives them from a request's size, and a request holds paths and the date.
var varying = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:[\d.]+(Z|[+-][\d:]+)?)?`), "TIME"},
	{regexp.MustCompile(` · (\d+m)?[\d.]+m?s\b`), " · DURATION"},
	{regexp.MustCompile(`\d+ tokens in`), "N tokens in"},
	{regexp.MustCompile(`about \d+ tokens to \d+`), "about N tokens to N"},
	{regexp.MustCompile(`\$\d+\.\d+`), "$$COST"},
	{regexp.MustCompile(`openai/gpt-[\w.-]*\w`), "openai/DEFAULT"},
}

func (n *stableNames) replace(text string) string {
	text = strings.NewReplacer(n.pairs...).Replace(text)
	for _, v := range varying {
		text = v.pattern.ReplaceAllString(text, v.with)
	}
	if tableHeading.MatchString(text) {
		return realign(text)
	}
	return text
}

var (
	tableHeading = regexp.MustCompile(`^[A-Z]+(  +[A-Z ]+)+\n`)
	columnGap    = regexp.MustCompile(`(\S)  +`)
)

// realign lays a table out again, since its columns were as wide as the values that have been replaced.
func realign(table string) string {
	var b strings.Builder
	columns := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprint(columns, columnGap.ReplaceAllString(table, "$1\t"))
	_ = columns.Flush() // It writes to memory.
	return b.String()
}
