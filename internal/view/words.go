package view

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Plural counts a noun.
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Count gives a number in about three digits.
func Count(n int64) string {
	short := func(v float64, unit string) string { return strings.TrimSuffix(fmt.Sprintf("%.1f", v), ".0") + unit }
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 100_000:
		return short(float64(n)/1e3, "k")
	case n < 1_000_000:
		return fmt.Sprint(n/1000, "k")
	}
	return short(float64(n)/1e6, "M")
}

func capitalized(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}
