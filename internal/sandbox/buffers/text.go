package buffers

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const bom = "\uFEFF"

// isText leaves out what an editor's text cannot give back: images, other
// encodings, and a CR with no LF, which editors take for the end of a line.
func isText(data []byte) bool {
	loneCR := bytes.Count(data, []byte("\r")) > bytes.Count(data, []byte("\r\n"))
	return len(data) <= maxSize && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 && !loneCR
}

// plain gives text as editors hold it: with no byte order mark, and LF for each CRLF.
func plain(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, bom), "\r\n", "\n")
}

// inFormOf gives plain text the form of a file. Lines that the file has keep
// their endings, and the others get its usual one. The result is never nil.
func inFormOf(text string, like []byte) []byte {
	old, marked := strings.CutPrefix(string(like), bom)
	out := []byte{}
	if marked {
		out = append(out, bom...)
	}
	crlf := strings.Count(old, "\r\n")
	if crlf == 0 {
		return append(out, text...)
	}
	ending := "\n"
	if 2*crlf > strings.Count(old, "\n") {
		ending = "\r\n"
	}
	own, lines, kept := slices.Collect(strings.Lines(old)), slices.Collect(strings.Lines(text)), 0
	for _, d := range lcs.DiffLines(slices.Collect(strings.Lines(plain(old))), lines) {
		out = append(out, strings.Join(own[kept:d.Start], "")...)
		out = append(out, strings.ReplaceAll(strings.Join(lines[d.ReplStart:d.ReplEnd], ""), "\n", ending)...)
		kept = d.End
	}
	return append(out, strings.Join(own[kept:], "")...)
}

// version identifies a file with some text in it.
type version [sha256.Size]byte

func versionOf(path, text string) version { return sha256.Sum256([]byte(path + "\x00" + plain(text))) }
