package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/belay/belay/internal/tool/charset"
)

const (
	// chunkSize bounds what grep holds of a file. A longer line is searched
	// in pieces, which share pieceOverlap bytes so that no short match is split.
	chunkSize    = 1 << 20
	pieceOverlap = 4 << 10
)

// hit is a matching line or a line of its context.
type hit struct {
	line  int
	text  string
	match bool
}

// lineSearch searches one file at a time.
type lineSearch struct {
	buffer *bufio.Reader
	cursor cursor
	progress
}

// progress is what a lineSearch carries from one chunk of a file to the next.
type progress struct {
	context int
	line    int   // This is the number of the next line.
	before  []hit // These are the latest lines that are not in hits.
	after   int   // The last match still needs this many lines of context.

	hits           []hit
	matches, bytes int
}

var lineSearches = sync.Pool{New: func() any { return &lineSearch{buffer: bufio.NewReaderSize(nil, chunkSize)} }}

// searchLines returns the matches of the file at a real path, with their context and its encoding, or
// errBinary. It stops once it has more than a result can show.
func searchLines(ctx context.Context, project *charset.Project, path string, f io.Reader, m *matcher, contextLines int) ([]hit, charset.Encoding, error) {
	s := lineSearches.Get().(*lineSearch)
	defer lineSearches.Put(s)
	s.progress = progress{context: contextLines, line: 1}
	s.buffer.Reset(&source{ctx: ctx, file: f})
	r, enc, err := textReader(project, path, s.buffer)
	if err != nil {
		return nil, enc, err
	}
	for isFirst := true; !s.full(); isFirst = false {
		chunk, err := r.Peek(chunkSize)
		// The encoding was told from the first chunk, which may have been all ASCII.
		if lines := chunk[:bytes.LastIndexByte(chunk, '\n')+1]; !isFirst && !utf8.Valid(lines) {
			enc.Kind = charset.Unknown
		}
		if errors.Is(err, io.EOF) {
			s.search(m, chunk, true)
			break
		}
		if err != nil {
			return nil, enc, err
		}
		if end := bytes.LastIndexByte(chunk, '\n') + 1; end > 0 {
			s.search(m, chunk[:end], false)
			_, _ = r.Discard(end)
		} else if err := s.searchLongLine(m, r); err != nil {
			return nil, enc, err
		}
	}
	return s.hits, enc, nil
}

func (s *lineSearch) full() bool { return s.matches > maxMatches || s.bytes > maxOutput }

// search goes through whole lines, of which no more follow if last is set.
func (s *lineSearch) search(m *matcher, chunk []byte, last bool) {
	s.cursor.reset(m, chunk)
	for done := 0; !s.full(); {
		start, end, ok := s.cursor.next(done)
		if !ok {
			if !last || s.after > 0 {
				s.pass(chunk[done:])
			}
			return
		}
		s.pass(chunk[done:start])
		s.addMatch(m.excerpt(trimEnding(chunk[start:end])))
		done = end
	}
}

// searchLongLine consumes a line that is longer than r's buffer.
func (s *lineSearch) searchLongLine(m *matcher, r *bufio.Reader) error {
	head, _ := r.Peek(2 * maxMatchBytes)
	head = bytes.Clone(head)
	var found string
	for first, ended := true, false; !ended; first = false {
		piece, err := r.Peek(chunkSize)
		ended = err != nil
		if ended && !errors.Is(err, io.EOF) {
			return err
		}
		if end := bytes.IndexByte(piece, '\n'); end >= 0 {
			piece, ended = piece[:end+1], true
		}
		if found == "" {
			s.cursor.reset(m, piece)
			if s.cursor.candidate(0) < len(piece) {
				found = m.inPiece(trimEnding(piece), first, ended)
			}
		}
		if !ended {
			piece = piece[:len(piece)-pieceOverlap]
		}
		_, _ = r.Discard(len(piece))
	}
	if found != "" {
		s.addMatch(found)
	} else {
		s.pass(append(head, '\n'))
	}
	return nil
}

// pass goes over whole lines that do not match, keeping those that are context.
func (s *lineSearch) pass(lines []byte) {
	for ; s.after > 0 && len(lines) > 0; s.after-- {
		end := lineEnd(lines, 0)
		s.add(s.contextLine(lines[:end]))
		lines = lines[end:]
	}
	tail := len(lines)
	for n := 0; n < s.context && tail > 0; n++ {
		tail = bytes.LastIndexByte(lines[:tail-1], '\n') + 1
	}
	s.line += bytes.Count(lines[:tail], []byte("\n"))
	for line := range bytes.Lines(lines[tail:]) {
		s.before = append(s.before, s.contextLine(line))
	}
	s.before = s.before[max(0, len(s.before)-s.context):]
}

// contextLine numbers the next line.
func (s *lineSearch) contextLine(line []byte) hit {
	s.line++
	return hit{line: s.line - 1, text: excerpt(trimEnding(line), 0, maxMatchBytes)}
}

func (s *lineSearch) addMatch(text string) {
	for _, h := range s.before {
		s.add(h)
	}
	s.add(hit{line: s.line, text: text, match: true})
	s.line++
	s.matches++
	s.before, s.after = nil, s.context
}

func (s *lineSearch) add(h hit) {
	s.hits = append(s.hits, h)
	s.bytes += len(h.text)
}

// lineEnd returns the offset just past the line that holds offset at.
func lineEnd(text []byte, at int) int {
	if i := bytes.IndexByte(text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(text)
}

// matcher decides whether a line matches. Package regexp is slow on text that does
// not match, so it is asked only about lines that hold one of the needles.
type matcher struct {
	re      *regexp.Regexp
	needles []needle // Every match holds one of the needles.
	folded  bool     // Some needle ignores case.
	shape   *shape   // A shape is used if there are no needles. With neither, any line may match.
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
		clearOfCuts := (first || loc[0] > 0) && (last || loc[1] < len(piece))
		if clearOfCuts || loc[1]-loc[0] >= pieceOverlap-1 {
			return excerpt(piece, loc[0], maxMatchBytes)
		}
	}
	return ""
}

// cursor finds the matching lines of a chunk, in order.
type cursor struct {
	*matcher
	chunk []byte
	lower []byte // This is the chunk in lower case, for folded needles.
	found []int  // Each needle's next offset is kept, so that none is sought twice.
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
		start = from + bytes.LastIndexByte(c.chunk[from:at], '\n') + 1
		end = lineEnd(c.chunk, at)
		if c.re.Match(trimEnding(c.chunk[start:end])) {
			return start, end, true
		}
	}
}

// candidate returns the next offset whose line may match, or the chunk's length.
func (c *cursor) candidate(from int) int {
	if c.shape != nil {
		return c.shape.index(c.chunk, from)
	}
	if len(c.needles) == 0 {
		return from
	}
	for i, n := range c.needles {
		switch {
		case c.found[i] >= from:
		case n.folded:
			c.found[i] = n.index(c.lower, from)
		default:
			c.found[i] = n.index(c.chunk, from)
		}
	}
	return slices.Min(c.found)
}
