// Package output turns what a call prints into what the model reads: rendered as a
// terminal would show it, masked, and cut to its two ends, with the whole kept in a file.
// It may write only in a session's [Folder], and only text that is masked.
package output

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/screen"
)

// MaxShown is the most bytes of a call's output that its result holds.
const MaxShown = 32 << 10

// Masks gives the redactor that is in force. Texts that are about to be masked may lead it to more secrets.
type Masks func(texts ...string) *redact.Redactor

// Collector implements [tool.Collector], in bounded memory however much is written. It is not safe for concurrent use.
//
// Masking comes after rendering, which can join the parts of a secret, and before
// any cut, which could leave a piece that no longer looks like one.
type Collector struct {
	// OnFinal, unless it is nil, is called with the text as it becomes final.
	OnFinal func(text string)

	masks    Masks
	redactor *redact.Redactor // The masking stream uses this redactor.
	screen   *screen.Screen
	masking  *redact.Stream
	kept     keeper
}

// NewCollector returns a collector that keeps long output in a folder, which may be nil.
func NewCollector(folder *Folder, masks Masks) *Collector {
	r := masks()
	return &Collector{masks: masks, redactor: r, screen: screen.New(r.Hidden), masking: r.Stream(), kept: keeper{folder: folder, size: MaxShown}}
}

// Write takes more output, and never fails.
func (c *Collector) Write(p []byte) (int, error) {
	if final := c.screen.Write(p); final != "" {
		c.keep(c.masking.Write(final))
	}
	return len(p), nil
}

func (c *Collector) keep(text string) {
	c.kept.add(text)
	if c.OnFinal != nil {
		c.OnFinal(text)
	}
}

// Peek gives the text that is not final yet, and the result that the output would make if it were cut off now.
func (c *Collector) Peek() (pending, draft string) {
	pending = c.masking.Peek(c.screen.Pending())
	return pending, c.kept.draft(pending)
}

// Take implements [tool.Collector].
func (c *Collector) Take(ended bool) string {
	c.keep(c.masking.Write(c.screen.Take(ended)))
	if ended {
		c.keep(c.masking.Flush())
	}
	if c.kept.file != nil {
		// The command may have written a .env file, and printed it.
		if r := c.masks(c.kept.ends.String()); r != c.redactor {
			c.kept.maskAgain(r)
		}
	}
	text, note := c.kept.finish(), c.screen.TakeNote()
	if note == "" {
		return text
	}
	return strings.TrimSuffix(text, "\n") + "\n" + note
}

// noteRoom is the part of a long result's size that is left for the note.
const noteRoom = 512

// Cut returns masked text as it is if it fits a size. Otherwise it keeps the whole in a file, and returns
// its two ends with a note that names the file.
func (f *Folder) Cut(text string, size int) string {
	k := keeper{folder: f, size: size}
	k.add(text)
	return k.finish()
}

// keeper holds masked text: in memory while it is short, and then its two ends there and the whole in a file.
type keeper struct {
	folder *Folder
	size   int

	short  string
	ends   *tool.Buffer // The buffer is nil while the text is short.
	file   *file        // The file is nil if none could be made, and then failed says why.
	failed error
}

func (k *keeper) add(text string) {
	if k.ends == nil {
		k.short += text
		if len(k.short) <= k.size {
			return
		}
		text, k.short = k.short, ""
		k.ends = tool.NewBuffer(max(k.size-noteRoom, k.size/2))
		k.file, k.failed = k.folder.create()
	}
	k.ends.Add(text)
	if k.file != nil {
		k.file.add(text)
	}
}

// draft gives the text so far, and some more after it that is not in the file.
func (k *keeper) draft(more string) string {
	ends := tool.NewBuffer(k.size)
	if k.ends != nil {
		ends = k.ends.Clone()
	}
	ends.Add(k.short + more)
	if k.file == nil {
		return ends.String()
	}
	return ends.Noted(fmt.Sprintf("[The start of the output is in %s (the call had not finished).]", k.seenPath()))
}

// finish gives the text for a result, and leaves the keeper empty.
func (k *keeper) finish() string {
	defer func() { *k = keeper{folder: k.folder, size: k.size} }()
	switch {
	case k.ends == nil:
		return k.short
	case k.file == nil:
		return k.ends.Noted(fmt.Sprintf("[The whole output could not be kept: %v.]", k.failed))
	}
	k.file.complete()
	head, _ := k.ends.Ends()
	where := fmt.Sprintf("%s (use grep, or read on from line %d)", k.seenPath(), strings.Count(head, "\n")+1)
	if k.file.cut != nil {
		return k.ends.Noted(fmt.Sprintf("[The first %d bytes of the output are in %s. The rest was not kept: %v.]", k.file.size, where, k.file.cut))
	}
	return k.ends.Noted("[The whole output is in " + where + ".]")
}

func (k *keeper) seenPath() string { return path.Join(k.folder.Seen, k.file.name) }

// maskAgain replaces the file with a copy in which some more secrets are masked. If that fails there is no file.
func (k *keeper) maskAgain(r *redact.Redactor) {
	old := k.file
	source, err := os.Open(old.path())
	old.discard()
	k.file, k.failed = nil, err
	if err != nil {
		return
	}
	defer source.Close()
	k.file, k.failed = k.folder.create()
	if k.failed != nil {
		return
	}
	masking, chunk := r.Stream(), make([]byte, 64<<10)
	for err == nil {
		var n int
		n, err = source.Read(chunk)
		k.file.add(masking.Write(string(chunk[:n])))
	}
	k.file.add(masking.Flush())
	if !errors.Is(err, io.EOF) {
		k.file.cut = err
	} else if k.file.cut == nil {
		k.file.cut = old.cut
	}
}
