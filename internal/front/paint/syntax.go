package paint

import (
	"strings"
	"unicode"
)

// syntax is just enough of a language to colour its comments, strings, numbers
// and keywords. A full highlighter such as chroma takes longer to start than belay.
type syntax struct {
	comment  string   // comment starts a comment that ends with the line.
	blocks   []string // Each pair opens and closes a comment or a string of many lines.
	quotes   string   // They enclose strings that end with the line.
	keywords string   // Each keyword stands between spaces.
	patch    bool

	closer string // closer closes the block that the last line left open.
}

func syntaxOf(info string) syntax {
	const cLike = " break case const continue default else false for if return switch true "
	const classes = cLike + "catch class do enum extends final finally implements import interface new null private protected public static this throw try void while "
	slashes := func(quotes, keywords string, blocks ...string) syntax {
		return syntax{comment: "//", blocks: append(blocks, "/*", "*/"), quotes: quotes, keywords: keywords}
	}
	hashes := func(keywords string, blocks ...string) syntax {
		return syntax{comment: "#", blocks: blocks, quotes: `"'`, keywords: keywords}
	}
	switch name, _, _ := strings.Cut(strings.ToLower(info), " "); name {
	case "go", "golang":
		return slashes(`"'`, cLike+"chan defer fallthrough func go goto import interface map nil package range select struct type var ", "`", "`")
	case "js", "jsx", "javascript", "ts", "tsx", "typescript":
		return slashes(`"'`, classes+"as async await export from function in instanceof let of type typeof undefined var yield ", "`", "`")
	case "c", "h", "cpp", "c++", "cs", "csharp", "java", "kotlin", "swift", "scala", "dart", "php":
		return slashes(`"'`, classes+"auto bool char double float fun func function int let long namespace override package sizeof struct template typedef using val var ")
	case "rust", "rs":
		return slashes(`"`, cLike+"as async await dyn enum fn impl in let loop match mod move mut pub self struct trait type unsafe use where while ")
	case "json", "jsonc", "jsonl":
		return slashes(`"`, " true false null ")
	case "python", "py":
		return hashes(" False None True and as assert async await break class continue def del elif else except finally for from if import in is lambda not or pass raise return try while with yield ", `"""`, `"""`, "'''", "'''")
	case "ruby", "rb":
		return hashes(" begin case class def do else elsif end ensure false if module nil require rescue return self true unless when while yield ")
	case "sh", "bash", "zsh", "shell":
		return hashes(" case do done elif else esac export fi for function if in local return then until while ")
	case "yaml", "yml", "toml", "ini", "make", "makefile", "dockerfile":
		return hashes(" true false null ")
	case "sql":
		const words = " alter and as by create delete drop from group having in index insert into join left limit not null on or order select set table union update values where with "
		return syntax{comment: "--", blocks: []string{"/*", "*/"}, quotes: "'", keywords: words + strings.ToUpper(words)}
	case "diff", "patch":
		return syntax{patch: true}
	}
	return syntax{}
}

func (s *syntax) highlight(line string, t Theme) string {
	switch {
	case s.patch && line != "":
		return t.sign(line[0]).Draw(line)
	case s.keywords == "":
		return line
	}
	var b strings.Builder
	for at := 0; at < len(line); {
		n, ink := s.token(line[at:], at == 0 || line[at-1] == ' ', t)
		b.WriteString(ink.Draw(line[at : at+n]))
		at += n
	}
	return b.String()
}

// token gives the length and the pen of what text starts with.
func (s *syntax) token(text string, afterSpace bool, t Theme) (int, Pen) {
	n := 0
	for i := 0; i < len(s.blocks) && s.closer == ""; i += 2 {
		if strings.HasPrefix(text, s.blocks[i]) {
			n, s.closer = len(s.blocks[i]), s.blocks[i+1]
		}
	}
	switch {
	case s.closer != "":
		ink := t.added
		if s.closer == "*/" {
			ink = t.Dim
		}
		_, rest, closed := strings.Cut(text[n:], s.closer)
		if closed {
			s.closer = ""
		}
		return len(text) - len(rest), ink
	case strings.HasPrefix(text, s.comment) && (afterSpace || s.comment != "#"):
		return len(text), t.Dim
	case strings.Contains(s.quotes, text[:1]):
		for i := 1; i < len(text); i++ {
			switch text[i] {
			case text[0]:
				return i + 1, t.added
			case '\\':
				i++
			}
		}
	}
	switch word := text[:len(text)-len(strings.TrimLeftFunc(text, inWord))]; {
	case word == "":
		return 1, ""
	case word[0] <= '9':
		return len(word), t.tint
	case strings.Contains(s.keywords, " "+word+" "):
		return len(word), t.keyword
	default:
		return len(word), ""
	}
}

// inWord accepts every character that is not ASCII, so that no grapheme is split.
func inWord(r rune) bool {
	return r == '_' || r > unicode.MaxASCII || unicode.IsLetter(r) || unicode.IsDigit(r)
}
