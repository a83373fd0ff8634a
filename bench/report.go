//go:build linux

package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

func amount(value float64, unit string) string {
	digits := 2
	if value >= 100 {
		digits = 0
	} else if value >= 2 {
		digits = 1
	}
	return fmt.Sprintf("%.*f %s", digits, value, unit)
}

// table returns the results in Markdown. Each figure's readings must be in order.
func table(all [][]reading) string {
	var b strings.Builder
	b.WriteString("| | belay | Beside | Ratio | All rounds | Limit |\n|---|---|---|---|---|---|\n")
	for _, readings := range all {
		r, low, high := readings[len(readings)/2], readings[0].score(), readings[len(readings)-1].score()
		beside, ratio, spread, limit := "", "", fmt.Sprintf("%.0f to %.0f", low, high), ""
		if r.theirs > 0 {
			beside, ratio, spread = r.against+": "+amount(r.theirs, r.unit), fmt.Sprintf("%.2f", r.score()), fmt.Sprintf("%.2f to %.2f", low, high)
		}
		if r.limit > 0 {
			limit = fmt.Sprint(r.limit)
		}
		if r.missed() {
			limit += ", **missed**"
		}
		fmt.Fprintf(&b, "| %s | %s | %s | %s | %s | %s |\n", r.name, amount(r.ours, r.unit), beside, ratio, spread, limit)
	}
	return b.String()
}

// draw shows belay's time as a share of each peer's.
func draw(readings []reading) []byte {
	readings = slices.DeleteFunc(slices.Clone(readings), func(r reading) bool { return r.peer == "" })
	const left, length, pitch = 210, 380, 46
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 720 %d" font-family="sans-serif" font-size="13" fill="#24292f">`+
		"\n<title>The overhead of belay beside that of pi and Codex</title>\n"+`<rect width="100%%" height="100%%" rx="6" fill="#fff"/>`+"\n", pitch*len(readings)+14)
	for i, r := range readings {
		y := 14 + i*pitch
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+20, html.EscapeString(r.name))
		for j, bar := range []struct {
			who, colour string
			value       float64
		}{{"belay", "#0969da", r.ours}, {r.against, "#afb8c1", r.theirs}} {
			width, top := length*bar.value/max(r.ours, r.theirs), y+17*j
			svg = fmt.Appendf(svg, `<rect x="%d" y="%d" width="%.0f" height="14" fill="%s"/><text x="%.0f" y="%d">%s %s</text>`,
				left, top, width, bar.colour, left+width+6, top+12, bar.who, amount(bar.value, r.unit))
		}
		svg = append(svg, '\n')
	}
	return append(svg, "</svg>\n"...)
}
