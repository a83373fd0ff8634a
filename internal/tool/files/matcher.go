package files

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// matcher decides whether a line matches. Package regexp is slow on text that
// does not, so it is asked only about lines that hold one of the needles.
type matcher struct {
	re      *regexp.Regexp
	needles []needle // every match holds one
	folded  bool     // some needle is
	shape   *shape   // if there are none; with neither, any line may match
}

func newMatcher(pattern string, literal, ignoreCase bool) (*matcher, error) {
	if pattern == "" {
		return nil, errors.New("pattern is empty; give a regular expression, or use glob to list files")
	}
	if literal {
		pattern = regexp.QuoteMeta(pattern)
	}
	if ignoreCase {
		pattern = "(?i)" + pattern
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("%w; use RE2 syntax, which has no lookaround or backreferences, or set literal", err)
	}
	if needsNewline(tree) {
		return nil, errors.New("pattern spans lines, and grep matches one line at a time; search for one of them and set context")
	}
	if takeEitherForm(tree) {
		pattern = tree.String()
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	m := &matcher{re: re, needles: needlesOf(tree)}
	if m.needles == nil {
		m.shape = shapeOf(tree.Simplify())
	}
	m.folded = slices.ContainsFunc(m.needles, func(n needle) bool { return n.folded })
	return m, nil
}

func needsNewline(re *syntax.Regexp) bool {
	if re.Op == syntax.OpLiteral {
		return strings.Contains(string(re.Rune), "\n")
	}
	return (re.Op == syntax.OpConcat || re.Op == syntax.OpCapture) && slices.ContainsFunc(re.Sub, needsNewline)
}

// excerpt returns a matching line, or the part of a long one around its match.
func (m *matcher) excerpt(line []byte) string {
	at := 0
	if len(line) > maxMatchBytes {
		at = m.re.FindIndex(line)[0]
	}
	return excerpt(line, at, maxMatchBytes)
}

// inPiece returns the text around a match in a piece of a line, or "". A match
// that touches a cut may be ^ or $ taking it for an end of the line, so it is
// left to the neighbouring piece, unless it is too long to be whole in that.
func (m *matcher) inPiece(piece []byte, first, last bool) string {
	for _, loc := range m.re.FindAllIndex(piece, 2) {
		if (first || loc[0] > 0) && (last || loc[1] < len(piece)) || loc[1]-loc[0] >= pieceOverlap-1 {
			return excerpt(piece, loc[0], maxMatchBytes)
		}
	}
	return ""
}

// cursor finds the matching lines of a chunk, in order.
type cursor struct {
	*matcher
	chunk []byte
	lower []byte // the chunk in lower case, for folded needles
	found []int  // each needle's next offset, so that none is sought twice
}

func (c *cursor) reset(m *matcher, chunk []byte) {
	c.matcher, c.chunk, c.found = m, chunk, c.found[:0]
	for range m.needles {
		c.found = append(c.found, -1)
	}
	if m.folded {
		c.lower = append(c.lower[:0], chunk...)
		lowerASCII(c.lower)
	}
}

// next returns the first matching line from the start of a line on.
func (c *cursor) next(from int) (start, end int, ok bool) {
	for ; ; from = end {
		at := c.candidate(from)
		if at == len(c.chunk) {
			return 0, 0, false
		}
		start, end = from+bytes.LastIndexByte(c.chunk[from:at], '\n')+1, lineEnd(c.chunk, at)
		if c.re.Match(trimEnding(c.chunk[start:end])) {
			return start, end, true
		}
	}
}

// candidate returns the next offset whose line may match, or the chunk's length.
func (c *cursor) candidate(from int) int {
	if c.shape != nil {
		return c.shape.index(c.chunk, from)
	} else if len(c.needles) == 0 {
		return from
	}
	for i, n := range c.needles {
		if c.found[i] >= from {
			continue
		}
		if n.folded {
			c.found[i] = n.index(c.lower, from)
		} else {
			c.found[i] = n.index(c.chunk, from)
		}
	}
	return slices.Min(c.found)
}
