package files_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// In Shift-JIS, the second byte of 表 is a backslash.
const sjisTable, sjisJapan = "\x95\x5c", "\x93\xfa\x96\x7b"

func change(path, from, to string) args { return args{"path": path, "old_text": from, "new_text": to} }

func TestAnEditKeepsToTheStatedEncoding(t *testing.T) {
	for _, tt := range []struct{ name, config, rules, path, file, add, want string }{
		{"editorconfig", ".editorconfig", "\uFEFFroot = true\r\n[*.{c,h}]\r\nCharset = Shift_JIS\r\n", "src/a.c", sjisTable + " x", "日本", sjisJapan},
		{"a later section", ".editorconfig", "[*]\ncharset=utf-8\n[lib/**.js]\ncharset=latin1", "lib/a/b.js", "caf\xe9 x", "é", "\xe9"},
		{"unset", ".editorconfig", "[*]\ncharset=latin1\n[*.md]\ncharset=unset", "a.md", "x", "é", "é"},
		{"so far ASCII", ".editorconfig", "[*]\ncharset=latin1", "a", "x", "é", "\xe9"},
		{"UTF-8 in spite of it", ".editorconfig", "[*]\ncharset=latin1", "a", "café x", "é", "é"},
		{"Windows-1252 called Latin-1", ".editorconfig", "[*]\ncharset=latin1", "a", "\x93q\x94 x", "€", "\x80"},
		{"GBK that is valid UTF-8", ".editorconfig", "[*]\ncharset=gbk", "a", "\xc4\xbf\xc2\xbc x", "中", "\xd6\xd0"},
		{"working-tree-encoding", ".gitattributes", "*.ps1 text working-tree-encoding=CP932", "a.ps1", sjisTable + " x", "日本", sjisJapan},
		{"encoding", "d/.gitattributes", "/a encoding=euc-kr", "d/a", "\xc7\xd1 x", "글", "\xb1\xdb"},
		{"coding line", "other", "", "a.py", "#!/bin/python\n# coding: latin-1\nx", "é", "\xe9"},
		{"Emacs", "other", "", "a.c", "/* -*- coding: euc-jp-unix -*- */ x ", "日", "\xc6\xfc"},
		{"a word in prose", "other", "", "a.md", "# Encoding: latin1\nx", "é", "é"},
		{"XML", "other", "", "a.xml", "<?xml version='1.0' encoding='windows-1251'?><a>\xe4 x</a>", "я", "\xff"},
		{"XML that claims UTF-16", "other", "", "a.xml", "<?xml version='1.0' encoding='UTF-16'?><a> x</a>", "я", "я"},
		{"HTML", "other", "", "a.html", `<meta charset="big5"> x`, "中", "\xa4\xa4"},
		{"a character with two codes", ".editorconfig", "[*]\ncharset=cp932", "a", "\xee\xe0\x87\x90 x", "髙", "\xee\xe0"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			file := tt.file + " HERE"
			w := newWorkspace(t, tree{tt.config: tt.rules, tt.path: file})
			w.ok("edit", change(tt.path, "HERE", tt.add))
			equal(t, w.get(tt.path), tt.file+" "+tt.want)
			contains(t, w.ok("read", args{"path": tt.path}), tt.add)
			contains(t, w.ok("grep", args{"pattern": tt.add + "$"}), tt.path+":")
		})
	}
}

func TestNothingIsMixedIntoAnUnknownEncoding(t *testing.T) {
	content := tree{"sjis": "// " + sjisTable + "n\nx = 1\n", "latin": "caf\xe9 = 1\n", "jis": "\x1b$BF|K\\\x1b(B x = 1\n", "odd.xml": `<?xml version="1.0" encoding="x-odd"?><a>1</a>`}
	w := newWorkspace(t, content)
	w.fails("edit", change("sjis", "1", "'日本'"), "is not UTF-8, and nothing states its encoding")
	w.fails("edit", change("latin", "1", "'é'"), "would mix two encodings")
	w.fails("write", args{"path": "latin", "content": "caf\uFFFD = 1\né\n"}, "would mix two encodings")
	w.fails("edit", change("sjis", `\n`, "/n"), "may be part of its character")
	w.fails("edit", args{"path": "sjis", "old_text": `\`, "new_text": "", "replace_all": true}, "may be part of its character")
	w.fails("edit", change("jis", "K", "L"), "ISO-2022-JP")
	w.fails("edit", change("odd.xml", ">1<", ">é<"), "x-odd according to its own declaration, and that encoding is not supported")
	for name, want := range content {
		equal(t, w.get(name), want)
	}
	w.ok("edit", change("sjis", "1", "2"))
	w.ok("edit", change("latin", "caf\uFFFD =", "caf\uFFFDs ="))
	equal(t, w.get("sjis")+w.get("latin"), "// "+sjisTable+"n\nx = 2\ncaf\xe9s = 1\n")
	contains(t, w.ok("grep", args{"pattern": "café"}), "only their ASCII could match: jis, latin, sjis]")
}

func TestATrailByteIsNoBackslash(t *testing.T) {
	w := newWorkspace(t, tree{".editorconfig": "[*]\ncharset=shift_jis", "a": sjisTable + "\n" + `a\b`})
	equal(t, w.ok("grep", args{"pattern": `\\`}), `a:2:a\b`)
	w.ok("edit", args{"path": "a", "old_text": `\`, "new_text": "/", "replace_all": true})
	equal(t, w.get("a"), sjisTable+"\na/b")
}

func TestWhatAnEncodingCannotHoldIsRefused(t *testing.T) {
	w := newWorkspace(t, tree{".editorconfig": "[*]\ncharset=latin1\n[bad]\ncharset=shift_jis", "a": "\xe9 x", "bad": "\x95 x"})
	w.fails("edit", change("a", "x", "é€"), `latin1 according to .editorconfig, which has no '€'`)
	w.fails("edit", change("bad", "x", "日"), "is not valid shift_jis, which .editorconfig says it is")
}

func TestANewFileGetsTheStatedEncoding(t *testing.T) {
	w := newWorkspace(t, tree{
		".editorconfig":  "[*.cs]\ncharset=utf-8-bom\n[*.rc]\ncharset=utf-16le\n[*.txt]\ncharset=latin1",
		".gitattributes": "*.ps1 working-tree-encoding=UTF-16LE", "inner/.editorconfig": "root=true",
	})
	for path, want := range map[string]string{"a.cs": "\uFEFFé", "a.rc": utf16LE("é"), "d/a.txt": "\xe9", "a.ps1": "\xe9\x00", "a.md": "é", "inner/a.txt": "é"} {
		w.ok("write", args{"path": path, "content": "é"})
		equal(t, w.get(path), want)
	}
}

func TestAFileFollowsItsNewDeclaration(t *testing.T) {
	w := newWorkspace(t, tree{"a.py": "# coding: latin-1\ns = '\xe9'\n", "b.py": "# coding: latin-1\ns = '\xe9'\n"})
	contains(t, w.ok("edit", change("a.py", "latin-1", "utf-8")), "stored as utf-8")
	contains(t, w.ok("edit", change("b.py", "# coding: latin-1\n", "")), "stored as UTF-8")
	equal(t, w.get("a.py")+w.get("b.py"), "# coding: utf-8\ns = 'é'\ns = 'é'\n")
}

func TestUTF16WithoutAMarkIsNamed(t *testing.T) {
	w := newWorkspace(t, tree{"a": utf16LE("some text")[2:]})
	w.fails("read", args{"path": "a"}, "looks like UTF-16")
	w.fails("write", args{"path": "a", "content": "x"}, "looks like UTF-16")
}

var lineNumber = regexp.MustCompile(`(?m)^\d+\t`)

// asRead gives a file's text as a model would copy it from a read.
func (w *workspace) asRead(path string) string {
	return lineNumber.ReplaceAllString(withoutNotes(w.ok("read", args{"path": path})), "")
}

// Each seed saves a file as some person might, and changes one line of it by edit or by
// writing back what was read. The result must be what that person's editor would have saved.
func TestFilesAsPeopleSaveThemChangeOnlyWhereAsked(t *testing.T) {
	anyScript := []string{"é", "e\u0301", "日本語", "한글", "שלום", "مرحبا\u200f", "हिन्दी", "👩‍💻", "“q”", "a\u00a0b", "x\u2028y", "a\fb"}
	forms := []struct {
		stated, bom string
		codec       encoding.Encoding
		words       []string
	}{
		{"", "", encoding.Nop, anyScript},
		{"", "", encoding.Nop, []string{"a\x00b" + strings.Repeat(".", 40), "plain"}},
		{"", "\uFEFF", encoding.Nop, anyScript},
		{"", "\uFEFF", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), anyScript},
		{"", "\uFEFF", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), anyScript},
		{"", "\uFEFF", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), anyScript},
		{"UTF-16BE", "", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), anyScript},
		{"SHIFT_JIS", "", japanese.ShiftJIS, []string{"表示", "ソース", "能力", "ｶﾅ", `\n`}},
		{"EUC-JP", "", japanese.EUCJP, []string{"表示", "ソース"}},
		{"ISO-2022-JP", "", japanese.ISO2022JP, []string{"表示", "ソース"}},
		{"GBK", "", simplifiedchinese.GBK, []string{"目录", "状态", "中文", "運"}},
		{"Big5", "", traditionalchinese.Big5, []string{"許功蓋", "中文"}},
		{"EUC-KR", "", korean.EUCKR, []string{"한글", "치킨"}},
		{"ISO-8859-1", "", charmap.ISO8859_1, []string{"café", "Müller", "ñ"}},
		{"windows-1252", "", charmap.Windows1252, []string{"“q”", "€5", "é"}},
		{"KOI8-R", "", charmap.KOI8R, []string{"привет", "мир"}},
	}
	for _, form := range forms {
		w := newWorkspace(t, nil)
		if form.stated != "" {
			w.put(".gitattributes", "f* working-tree-encoding="+form.stated)
		}
		for seed := range uint64(60) {
			r := rand.New(rand.NewPCG(seed, 16))
			pick := func(from ...string) string { return from[r.IntN(len(from))] }
			endings := [][]string{{"\n"}, {"\r\n"}, {"\r"}, {"\n", "\r\n"}, {"\n", "\r\n", "\r", "\r\r\n"}}[r.IntN(5)]
			lines := make([]string, 3+r.IntN(6))
			for i := range lines {
				lines[i] = fmt.Sprintf("%s%s <%d> %s%s%s", pick("", "\t", "  "), pick(form.words...), i, pick(form.words...), pick("", " "), pick(endings...))
			}
			if last := len(lines) - 1; r.IntN(2) == 0 {
				lines[last] = strings.TrimRight(lines[last], "\r\n")
			}
			saved := func(lines []string) string {
				data, err := form.codec.NewEncoder().String(form.bom + strings.Join(lines, ""))
				must(t, err)
				return data
			}
			at := r.IntN(len(lines))
			from := fmt.Sprintf("<%d>", at)
			to := from + "!" + strings.ReplaceAll(pick(form.words...), "\x00", "")
			changed := slices.Clone(lines)
			changed[at] = strings.Replace(lines[at], from, to, 1)

			name := fmt.Sprint("f", seed)
			w.put(name, saved(lines))
			text := w.asRead(name)
			switch r.IntN(3) {
			case 0:
				w.ok("edit", change(name, from, to))
			case 1:
				w.ok("edit", change(name, text, strings.Replace(text, from, to, 1)))
			default:
				if whole := strings.Join(lines, ""); strings.HasSuffix(whole, "\n") || !strings.Contains(whole, "\n") && strings.HasSuffix(whole, "\r") {
					text += "\n"
				}
				w.ok("write", args{"path": name, "content": strings.Replace(text, from, to, 1)})
			}
			if got, want := w.get(name), saved(changed); got != want {
				t.Fatalf("%s, seed %d: %q\n got %q\nwant %q", form.stated, seed, lines, got, want)
			}
			contains(t, w.ok("grep", args{"pattern": to, "literal": true, "path": name}), name+":")
		}
	}
}

func TestWriteSaysWhenTheLastNewlineChanges(t *testing.T) {
	w := newWorkspace(t, tree{"a": "x"})
	contains(t, w.ok("write", args{"path": "a", "content": "y\n"}), "now ends with a newline")
	contains(t, w.ok("write", args{"path": "a", "content": "z"}), "no longer ends with a newline")
}
