package catalog

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"
)

// table is the text of a list of models, as [Format] writes it. It is searched
// as text, since parsing all of it would slow every start.
type table string

const columns = "# Model, context window, regional factor, and dollars per million tokens: input, output, cache read, cache write.\n" +
	"# Each tier follows, as the tokens above which it applies and its four prices.\n"

// Format writes a table, given the day of its data and the sources to credit.
func Format(day time.Time, sources string, entries []Entry) []byte {
	rates := func(r Rates) string {
		return fmt.Sprintf("%.6g %.6g %.6g %.6g", r.Input, r.Output, r.CacheRead, r.CacheWrite)
	}
	var rows []string
	for _, e := range entries {
		row := fmt.Sprintf("%s %d %g %s", e.Model, e.ContextWindow, e.Regional, rates(e.Rates))
		for _, t := range e.Tiers {
			row += fmt.Sprintf(" %d %s", t.Above, rates(t.Rates))
		}
		rows = append(rows, row+"\n")
	}
	slices.Sort(rows)
	return fmt.Appendf(nil, "# %s Generated from %s; do not edit.\n%s%s", day.UTC().Format(time.DateOnly), sources, columns, strings.Join(rows, ""))
}

// date gives the day of the table's data in a form that sorts, or "".
func (t table) date() string {
	day, _, _ := strings.Cut(strings.TrimPrefix(string(t), "# "), " ")
	if _, err := time.Parse(time.DateOnly, day); err != nil {
		return ""
	}
	return day
}

func (t table) find(name string) (Entry, bool) {
	start := strings.Index(string(t), "\n"+name+" ")
	if start < 0 {
		return Entry{}, false
	}
	for row := range strings.Lines(string(t[start+1:])) {
		return parseRow(row)
	}
	return Entry{}, false
}

func (t table) entries() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for row := range strings.Lines(string(t)) {
			if e, ok := parseRow(row); ok && !yield(e) {
				return
			}
		}
	}
}

// parseRow refuses a comment, and a row that has been cut or damaged.
func parseRow(row string) (Entry, bool) {
	const perModel, perTier = 6, 5
	name, rest, _ := strings.Cut(row, " ")
	var n []float64
	for field := range strings.FieldsSeq(rest) {
		number, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return Entry{}, false
		}
		n = append(n, number)
	}
	if !strings.HasSuffix(row, "\n") || len(n) < perModel || (len(n)-perModel)%perTier != 0 {
		return Entry{}, false
	}
	e := Entry{Model: name, ContextWindow: int(n[0]), Regional: n[1], Rates: Rates{n[2], n[3], n[4], n[5]}}
	for t := range slices.Chunk(n[perModel:], perTier) {
		e.Tiers = append(e.Tiers, Tier{int(t[0]), Rates{t[1], t[2], t[3], t[4]}})
	}
	return e, e.Valid()
}
