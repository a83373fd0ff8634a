package files

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// A fingerprint hashes a file's content, because a size and a time miss a quick
// change and take a touch for a change. These two values stand for files with no hash.
const (
	seenMissing  = "missing"
	seenTooLarge = "too large" // The file is too large to be written, and so differs from any file that can be.
)

func fingerprint(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

// knowledge is what the model knows of a file. The log keeps it as a string, in
// which a fingerprint alone means that the model has seen all of the file.
type knowledge struct {
	hash   string
	unread bool   // The model has edited the file, and never read it.
	unseen []span // Reads have left out or cut these lines, which are in order.
}

// span is a run of lines.
type span struct{ first, last int }

func (s span) String() string { return fmt.Sprintf("%d-%d", s.first, s.last) }

const (
	seenSeparator = ";"
	seenUnread    = "unread"

	// maxSpans bounds what each read adds to the log.
	maxSpans = 64
)

func parseSeen(seen string) knowledge {
	fields := strings.Split(seen, seenSeparator)
	s := knowledge{hash: fields[0], unread: seen == "" || slices.Contains(fields[1:], seenUnread)}
	for _, field := range fields[1:] {
		var lines span
		if _, err := fmt.Sscanf(field, "%d-%d", &lines.first, &lines.last); err == nil {
			s.unseen = append(s.unseen, lines)
		}
	}
	return s
}

func (s knowledge) String() string {
	fields := []string{s.hash}
	if s.unread {
		fields = append(fields, seenUnread)
	}
	for _, lines := range s.unseen {
		fields = append(fields, lines.String())
	}
	return strings.Join(fields, seenSeparator)
}

// of gives what the model has seen of the version of the file that it is about to read.
func (s knowledge) of(hash string, lines int) knowledge {
	switch {
	case s.hash == hash && !s.unread:
		return s
	case lines == 0:
		return knowledge{hash: hash}
	}
	return knowledge{hash: hash, unseen: []span{{1, lines}}}
}

// after adds the lines that a page shows whole.
func (s knowledge) after(p *page) knowledge {
	last := p.first + p.shown - 1
	next := knowledge{hash: s.hash}
	for _, lines := range s.unseen {
		next.miss(span{lines.first, min(lines.last, p.first-1)})
		for _, n := range p.cut {
			next.miss(span{max(n, lines.first), min(n, lines.last)})
		}
		next.miss(span{max(lines.first, last+1), lines.last})
	}
	return next
}

// miss adds lines, which start no earlier than any before them, to those unseen. They may be none.
func (s *knowledge) miss(lines span) {
	n := len(s.unseen)
	switch {
	case lines.first > lines.last:
	case n == maxSpans || n > 0 && lines.first <= s.unseen[n-1].last+1:
		s.unseen[n-1].last = max(s.unseen[n-1].last, lines.last)
	default:
		s.unseen = append(s.unseen, lines)
	}
}

// edited follows the unseen lines through a change. If any lie between the
// first line that changed and the last, all that stretch counts as unseen.
func (s knowledge) edited(out outcome) knowledge {
	next := knowledge{hash: fingerprint(out.data), unread: s.unread}
	if len(s.unseen) == 0 {
		return next
	}
	before, after := slices.Collect(strings.Lines(out.before)), slices.Collect(strings.Lines(out.after))
	shorter, head, tail := min(len(before), len(after)), 0, 0
	for head < shorter && before[head] == after[head] {
		head++
	}
	for head+tail < shorter && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	moved := func(line, within int) int {
		switch {
		case line <= head:
			return line
		case line > len(before)-tail:
			return line + len(after) - len(before)
		}
		return within
	}
	for _, lines := range s.unseen {
		next.miss(span{moved(lines.first, head+1), moved(lines.last, len(after)-tail)})
	}
	return next
}

// refusal says why a file with unseen lines is not replaced, and how to see them.
func (s knowledge) refusal(name, real string) error {
	const instead = "to discard it unseen, remove it with bash first"
	if isNotebook(real) {
		return fmt.Errorf("%s was not seen whole, since read leaves out a notebook's metadata and much of its outputs, so nothing was written. Change its cells with edit; %s", name, instead)
	}
	next := s.unseen[0]
	lines, how := "lines "+next.String(), fmt.Sprintf("offset=%d", next.first)
	if next.first == next.last {
		lines, how = fmt.Sprint("line ", next.first), how+" and limit=1"
	}
	if len(s.unseen) > 1 {
		lines += " and others"
	}
	return fmt.Errorf("%s was not seen whole, so nothing was written: read cut or left out %s. Change it with edit, or read it again with %s; %s", name, lines, how, instead)
}
