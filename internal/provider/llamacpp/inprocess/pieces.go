package inprocess

import (
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// pieces turns the text of tokens into a reply's chunks.
type pieces struct {
	provider.Reply
	part     provider.Part
	partial  string // partial is the start of a character whose other bytes are in later tokens.
	thinking bool
}

func (p *pieces) add(piece string) {
	// Models that reason have a token for each of these tags.
	if piece == "<think>" && p.Started == 0 || piece == "</think>" && p.thinking {
		p.thinking = piece == "<think>"
		p.end()
		return
	}
	text := p.partial + piece
	whole := wholeCharacters(text)
	p.partial = text[whole:]
	text = strings.ToValidUTF8(text[:whole], "\uFFFD")
	if !p.part.Open {
		text = strings.TrimLeft(text, " \n")
	}
	kind := model.Text
	if p.thinking {
		kind = model.Reasoning
	}
	if text != "" {
		p.Start(&p.part, model.Start{Kind: kind})
		p.Add(&p.part, text)
	}
}

// end closes the open part. A character that was never finished is dropped.
func (p *pieces) end() {
	p.partial = ""
	p.End(&p.part)
}

// wholeCharacters is the length of text without an unfinished last character.
func wholeCharacters(text string) int {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRuneInString(text[i:]) {
			return i
		}
	}
	return len(text)
}
