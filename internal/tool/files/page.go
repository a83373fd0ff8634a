package files

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

const (
	maxLines     = 2000
	maxLineBytes = 2000
	maxLoneLine  = 48 << 10 // of a line that is asked for alone

	cutMark = "[...]"
)

// page is the numbered lines that one read returns.
type page struct {
	first, limit int

	text  []byte
	shown int
	total int   // lines in all, or 0 if they were not counted
	more  bool  // a line follows the page
	cut   []int // the lines on the page that were too long
}

// take fills the page from a whole text.
func (p *page) take(text string) {
	var line []byte
	for whole := range strings.Lines(text) {
		if p.total++; p.total >= p.first && !p.more {
			line = append(line[:0], whole[:min(len(whole), maxOutput)]...)
			p.add(trimEnding(line))
		}
	}
}

// fill takes the page from r, holding no more than r's buffer of any line.
func (p *page) fill(r *bufio.Reader) error {
	for n := 0; ; {
		line, err := r.ReadSlice('\n')
		if len(line) > 0 {
			if n++; n >= p.first && !p.add(trimEnding(line)) {
				return nil
			}
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = r.ReadSlice('\n')
		}
		if errors.Is(err, io.EOF) {
			p.total = n
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// add appends the next line, or reports that the page is full.
func (p *page) add(line []byte) bool {
	if p.shown == p.limit {
		p.more = true
		return false
	}
	before, number := len(p.text), p.first+p.shown
	fitsAlone := p.limit == 1 && len(appendShown(nil, line)) <= maxLoneLine
	long := len(line) > maxLineBytes && !fitsAlone
	p.text = append(strconv.AppendInt(p.text, int64(number), 10), '\t')
	if long {
		p.text = append(appendShown(p.text, line[:runeStart(line, maxLineBytes)]), cutMark...)
	} else {
		p.text = appendShown(p.text, line)
	}
	if p.text = append(p.text, '\n'); len(p.text) > maxOutput {
		p.text, p.more = p.text[:before], true
		return false
	}
	p.shown++
	if long {
		p.cut = append(p.cut, number)
	}
	return true
}

// finish returns the page with notes on what it leaves out.
func (p *page) finish(things string) string {
	if len(p.cut) > 0 {
		p.text = fmt.Appendf(p.text, "[Lines that end in [...] were cut at %d bytes. With limit=1, one of up to %d KB is shown whole.]\n", maxLineBytes, maxLoneLine>>10)
	}
	if p.more {
		of := "a large file"
		if p.total > 0 {
			of = strconv.Itoa(p.total)
		}
		next := p.first + p.shown
		p.text = fmt.Appendf(p.text, "[%s %d-%d of %s. Continue with offset=%d.]\n", things, p.first, next-1, of, next)
	}
	return string(p.text[:len(p.text)-1])
}
