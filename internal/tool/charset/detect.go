package charset

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/belay/belay/internal/tool/screen"
)

// sniffSize is how far git, too, looks for the NUL that makes a file binary.
const sniffSize = 8000

// Detect gives the encoding of the file at a real path, from the start of its
// content, which is all of it if whole is set. The project is asked only if the bytes leave a doubt.
func (p *Project) Detect(path string, head []byte, whole bool) Encoding {
	if e, ok := fromBOM(head); ok {
		hasBinaryContent := isBinary(head)
		if e.wide {
			text, _ := e.decodes(sniffed(head[len(e.bom):]), false)
			hasBinaryContent = isBinary(text)
		}
		if hasBinaryContent {
			e.Kind = Binary
		}
		return e
	}
	if !whole {
		head = screen.WholeRunes(head)
	}
	if isBinary(head) {
		return p.wideOrBinary(path, head, whole)
	}
	rest := head[asciiPrefix(head):]
	valid, shifted := utf8.Valid(rest), len(rest) == 0 && isShifted(head)
	if valid && !shifted && !mayBeDoubleByte(rest) {
		return Encoding{}
	}

	stated := p.stated(path, head).fitted(head)
	_, oneByte := stated.codec.(*charmap.Charmap)
	_, fits := stated.decodes(head, whole)
	readsAsUTF8 := valid && !shifted || !valid && isMostlyUTF8(head)
	fitsByChance := readsAsUTF8 && (oneByte || stated.wide) // Nearly any bytes are valid in such an encoding.
	if readsAsUTF8 && (!fits || fitsByChance) {
		return Encoding{}
	}
	if !fits {
		stated.Kind = Unknown
	}
	stated.bom = ""
	return stated
}

// wideOrBinary judges bytes with many NULs, which are binary data or UTF-16 without a byte order mark.
func (p *Project) wideOrBinary(path string, head []byte, whole bool) Encoding {
	if stated := p.stated(path, nil); stated.wide {
		if text, fits := stated.decodes(head, whole); fits && !isBinary(text) {
			stated.bom = ""
			return stated
		}
	}
	return Encoding{Kind: Binary}
}

// LooksWide reports whether a binary file looks like UTF-16 without a byte order mark.
func LooksWide(head []byte) bool {
	head = sniffed(head)
	var nuls [2]int
	for i, b := range head {
		if b == 0 {
			nuls[i%2]++
		}
	}
	return len(head) >= 8 && 3*max(nuls[0], nuls[1]) > len(head) && 20*min(nuls[0], nuls[1]) < len(head)
}

func sniffed(head []byte) []byte { return head[:min(len(head), sniffSize)] }

// isBinary is more lenient than git: a few NULs in valid UTF-8 are text, as in a script that uses one as a separator.
func isBinary(head []byte) bool {
	if len(head) > sniffSize {
		head = screen.WholeRunes(sniffed(head))
	}
	hasNUL, valid := bytes.IndexByte(head, 0) >= 0, utf8.Valid(head)
	switch {
	case hasNUL && !valid:
		return true
	case !hasNUL && valid:
		return false
	}
	controls := 0
	for _, b := range head {
		if b < '\a' || b > '\r' && b < ' ' && b != '\x1b' {
			controls++
		}
	}
	return 16*controls > len(head)
}

// isShifted reports whether ASCII bytes are ISO-2022-JP, in which an escape makes pairs of them Japanese.
func isShifted(data []byte) bool {
	return bytes.Contains(data, []byte("\x1b$B")) && isASCII(data)
}

// asciiPrefix gives the number of ASCII bytes that begin data.
func asciiPrefix(data []byte) int {
	const highBits = 0x8080808080808080
	rest, order := data, binary.LittleEndian
	for len(rest) >= 32 && (order.Uint64(rest)|order.Uint64(rest[8:])|order.Uint64(rest[16:])|order.Uint64(rest[24:]))&highBits == 0 {
		rest = rest[32:]
	}
	for len(rest) > 0 && rest[0] < utf8.RuneSelf {
		rest = rest[1:]
	}
	return len(data) - len(rest)
}

func isASCII(data []byte) bool { return asciiPrefix(data) == len(data) }

// mayBeDoubleByte reports whether valid UTF-8 could be another encoding by chance, as a few words
// in GBK or EUC-KR often are. They then read as characters of two bytes, and never as longer ones.
func mayBeDoubleByte(data []byte) bool {
	pairs := 0
	for at := asciiPrefix(data); at < len(data); at += 2 + asciiPrefix(data[at+2:]) {
		pairs++
		if data[at] >= 0xe0 || pairs > 32 {
			return false
		}
	}
	return pairs > 0
}

// isMostlyUTF8 reports whether invalid bytes are strays in UTF-8. In another encoding most bytes beyond ASCII are
// invalid, though a word that is valid by chance may come many times.
func isMostlyUTF8(data []byte) bool {
	const proof = 8 // This many different characters outweigh an invalid byte.
	characters, invalid := map[rune]bool{}, 0
	for data = data[asciiPrefix(data):]; len(data) > 0; data = data[asciiPrefix(data):] {
		r, size := utf8.DecodeRune(data)
		if size == 1 {
			invalid++
		} else {
			characters[r] = true
		}
		data = data[size:]
	}
	return len(characters) >= proof*invalid
}
