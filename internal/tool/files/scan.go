package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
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

// scanner searches one file at a time.
type scanner struct {
	buffer *bufio.Reader
	cursor cursor
	progress
}

// progress is what a scanner carries from one chunk of a file to the next.
type progress struct {
	context int
	line    int   // the number of the next line
	before  []hit // the latest lines that are not in hits
	after   int   // lines of context owed to the last match

	hits           []hit
	matches, bytes int
}

var scanners = sync.Pool{New: func() any { return &scanner{buffer: bufio.NewReaderSize(nil, chunkSize)} }}

// scan returns the matches of the file at a real path, with their context and its encoding, or
// errBinary. It stops once it has more than a result can show.
func scan(ctx context.Context, project *charset.Project, path string, f io.Reader, m *matcher, contextLines int) ([]hit, charset.Encoding, error) {
	s := scanners.Get().(*scanner)
	defer scanners.Put(s)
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

func (s *scanner) full() bool { return s.matches > maxMatches || s.bytes > maxOutput }

// search goes through whole lines, of which no more follow if last is set.
func (s *scanner) search(m *matcher, chunk []byte, last bool) {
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
func (s *scanner) searchLongLine(m *matcher, r *bufio.Reader) error {
	head, _ := r.Peek(2 * maxMatchBytes)
	head = bytes.Clone(head)
	var found string
	for first, ended := true, false; !ended; first = false {
		piece, err := r.Peek(chunkSize)
		if ended = err != nil; ended && !errors.Is(err, io.EOF) {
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
func (s *scanner) pass(lines []byte) {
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
func (s *scanner) contextLine(line []byte) hit {
	s.line++
	return hit{line: s.line - 1, text: excerpt(trimEnding(line), 0, maxMatchBytes)}
}

func (s *scanner) addMatch(text string) {
	for _, h := range s.before {
		s.add(h)
	}
	s.add(hit{line: s.line, text: text, match: true})
	s.line, s.matches, s.before, s.after = s.line+1, s.matches+1, nil, s.context
}

func (s *scanner) add(h hit) {
	s.hits, s.bytes = append(s.hits, h), s.bytes+len(h.text)
}

// lineEnd returns the offset just past the line that holds offset at.
func lineEnd(text []byte, at int) int {
	if i := bytes.IndexByte(text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(text)
}
