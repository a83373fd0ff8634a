package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/charset"
)

type readInput struct {
	Path   string `json:"path"`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
}

// sniffSize is how much of a file it takes to tell its format.
const sniffSize = 8000

// readBuffers keeps the read of a small file from allocating a large buffer.
var readBuffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 64<<10) }}

func prepareRead(in readInput) (tool.Action, error) {
	if in.Path == "" {
		return tool.Action{}, errNoPath
	}
	if in.Offset < 0 || in.Limit < 0 {
		return tool.Action{}, errors.New("offset and limit cannot be negative; lines count from 1")
	}
	in.Offset, in.Limit = max(in.Offset, 1), min(cmp.Or(in.Limit, maxLines), maxLines)
	return tool.Action{Path: in.Path, Locate: locate, InOrder: true, Run: in.run}, nil
}

func (in readInput) run(ctx context.Context, call tool.Call) (tool.Result, error) {
	f, info, err := open(call, in.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return tool.Result{Seen: seenMissing}, err
	}
	if err != nil {
		return tool.Result{}, err
	}
	defer f.Close()
	if dir, ok := f.(fs.ReadDirFile); ok && info.IsDir() {
		return in.list(dir)
	}
	result, err := in.readFile(ctx, call, f, info.Size())
	if note := respelling(call, in.Path); note != "" && err == nil {
		result.Text += "\n[" + strings.TrimSpace(note) + "]"
	}
	return result, err
}

func (in readInput) readFile(ctx context.Context, call tool.Call, f io.Reader, size int64) (tool.Result, error) {
	raw := readBuffers.Get().(*bufio.Reader)
	defer readBuffers.Put(raw)
	raw.Reset(&source{ctx: ctx, file: f})

	head, _ := raw.Peek(sniffSize) // The source repeats any error.
	if picture.Is(head) {
		return readImage(in.Path, raw, size)
	}
	if isPDF(in.Path, head) {
		return readPDF(in.Path, raw, size)
	}
	limit := int64(sizeLimit(call.Path))
	if size > limit {
		return in.readLarge(call, raw, size)
	}
	// A file that can be written is read to its end, to hash the very bytes that were shown.
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(raw, limit+1)); err != nil {
		return tool.Result{}, failure("read", in.Path, err)
	}
	return in.readWhole(call, data.Bytes())
}

func (in readInput) readWhole(call tool.Call, data []byte) (tool.Result, error) {
	doc := decode(tool.File{Path: call.Path, Data: data, Files: listed(call.Sandbox)})
	if doc.file.Kind == charset.Binary {
		return tool.Result{}, in.binary(data, int64(len(data)))
	}
	seen := parseSeen(call.Seen).of(fingerprint(data), lineCount(doc.text))
	if doc.text == "" {
		return tool.Result{Text: in.Path + " is empty.", Seen: seen.String()}, nil
	}
	if isNotebook(call.Path) {
		if book, ok := openNotebook(doc.text); ok {
			result, err := in.readCells(book)
			result.Seen = seen.String()
			return result, err
		}
	}
	p, err := in.pageOf(doc.text)
	if err != nil {
		return tool.Result{}, err
	}
	text := p.finish("Lines") + storageNote(doc.file.Encoding, doc.text)
	return tool.Result{Text: text, Seen: seen.after(p).String()}, nil
}

// pageOf gives the page of a text that was asked for.
func (in readInput) pageOf(text string) (*page, error) {
	p := &page{first: in.Offset, limit: in.Limit, text: make([]byte, 0, min(len(text)+len(text)/4, maxOutput))}
	p.take(text)
	if p.shown == 0 {
		return nil, in.pastEnd(p.total)
	}
	return p, nil
}

// readLarge reads no more of a file than it takes to reach the end of the page.
func (in readInput) readLarge(call tool.Call, raw *bufio.Reader, size int64) (tool.Result, error) {
	text, enc, err := textReader(charset.NewProject(call.Sandbox), call.Path, raw)
	if errors.Is(err, errBinary) {
		head, _ := raw.Peek(sniffSize)
		return tool.Result{}, in.binary(head, size)
	}
	p := page{first: in.Offset, limit: in.Limit}
	if err == nil {
		err = p.fill(text)
	}
	if err != nil {
		return tool.Result{}, failure("read", in.Path, err)
	}
	if p.shown == 0 {
		return tool.Result{}, in.pastEnd(p.total)
	}
	return tool.Result{Text: p.finish("Lines") + storageNote(enc, ""), Seen: seenTooLarge}, nil
}

func (in readInput) binary(head []byte, size int64) error {
	if charset.LooksWide(head) {
		return fmt.Errorf("%s %s", in.Path, unmarkedWide)
	}
	return fmt.Errorf("%s is a binary file of %s; inspect it with bash, such as with file or xxd", in.Path, count(size, "byte"))
}

func (in readInput) pastEnd(lines int) error {
	return fmt.Errorf("offset %d is past the end of %s, which has %s; use a smaller one", in.Offset, in.Path, count(lines, "line"))
}

// storageNote says how a file is stored, where that bears on what the model sees or may write.
func storageNote(enc charset.Encoding, text string) (note string) {
	switch {
	case enc.Kind == charset.Unknown:
		note = fmt.Sprintf("\n[This file %s. Its other bytes are shown as \uFFFD, and only ASCII can be added. To see and edit it all, %s.]", enc.Problem(), charset.Remedy)
	case enc.Converts() && enc.BOMSize() == 0:
		note = fmt.Sprintf("\n[This file is in %s according to %s. Changes are stored that way too.]", enc.Name, enc.Source)
	}
	if strings.Contains(text, "\x00") || strings.Count(text, "\r") > strings.Count(text, "\r\n") {
		note += fmt.Sprintf("\n[%c stands for a NUL, and %c for a CR with no LF.]", signNUL, signCR)
	}
	return note
}

func (in readInput) list(dir fs.ReadDirFile) (tool.Result, error) {
	entries, err := dir.ReadDir(-1)
	if err != nil {
		return tool.Result{}, failure("list", in.Path, err)
	}
	if len(entries) == 0 {
		return tool.Result{Text: in.Path + " is an empty folder."}, nil
	}
	if in.Offset > len(entries) {
		return tool.Result{}, fmt.Errorf("offset %d is past the end of the folder %s, which has %s; use a smaller one", in.Offset, in.Path, count(len(entries), "name"))
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	p := page{first: in.Offset, limit: in.Limit, total: len(entries)}
	for _, e := range entries[in.Offset-1:] {
		name := showPath(e.Name())
		if e.IsDir() {
			name += "/"
		}
		if !p.add([]byte(name)) {
			break
		}
	}
	return tool.Result{Text: in.Path + " is a folder:\n" + p.finish("Names")}, nil
}

const (
	maxLines     = 2000
	maxLineBytes = 2000
	maxLoneLine  = 48 << 10 // A line that is asked for alone may be this long.

	cutMark = "[...]"
)

// page is the numbered lines that one read returns.
type page struct {
	first, limit int

	text  []byte
	shown int
	total int   // The total counts all lines, and is 0 if they were not counted.
	more  bool  // A line follows the page.
	cut   []int // These lines on the page were too long.
}

// take fills the page from a whole text.
func (p *page) take(text string) {
	var line []byte
	for whole := range strings.Lines(text) {
		p.total++
		if p.total >= p.first && !p.more {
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
			n++
			if n >= p.first && !p.add(trimEnding(line)) {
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
	p.text = append(p.text, '\n')
	if len(p.text) > maxOutput {
		p.text = p.text[:before]
		p.more = true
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
