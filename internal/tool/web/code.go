package web

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// code writes code that stands in running text.
func (r *renderer) code(n *html.Node) {
	if holds(n, atom.Pre, atom.A) { // Backquotes would make the marks inside them literal.
		r.children(n)
		return
	}
	text := sourceOf(n)
	if strings.Contains(strings.TrimSpace(text), "\n") && holds(n, atom.Br, atom.Div) {
		r.gap(blankLine)
		r.codeBlock(n)
		r.gap(blankLine)
		return
	}
	r.inlineCode(text)
}

func (r *renderer) inlineCode(text string) {
	fence := fenceFor(text, 1)
	opening, closing := fence, fence
	if len(fence) > 1 {
		opening, closing = fence+" ", " "+fence
	}
	r.out.between(opening, closing, func() { r.out.words(text) })
}

// codeBlock keeps every space and line of preformatted text.
func (r *renderer) codeBlock(n *html.Node) {
	text := strings.TrimRight(strings.TrimLeft(sourceOf(n), "\n"), " \t\n")
	if r.flat || text == "" {
		r.inlineCode(text)
		return
	}
	fence := fenceFor(text, len("```"))
	r.out.put(fence + languageOf(n))
	for line := range strings.SplitSeq(text, "\n") {
		if r.isFull() {
			return
		}
		r.out.gap(lineBreak)
		r.out.put(line)
	}
	r.out.gap(lineBreak)
	r.out.put(fence)
}

// fenceFor gives a run of backquotes that is longer than any in the text.
func fenceFor(text string, least int) string {
	run := 0
	for _, c := range []byte(text) {
		run++
		if c != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// sourceOf gives the code in an element as a reader would copy it. Highlighters often make each line an element, with no line break.
func sourceOf(n *html.Node) string {
	var source []byte
	endLine := func() {
		if len(source) > 0 && source[len(source)-1] != '\n' {
			source = append(source, '\n')
		}
	}
	var walk func(*html.Node)
	walk = func(parent *html.Node) {
		for child := range parent.ChildNodes() {
			switch {
			case child.Type == html.TextNode:
				source = append(source, child.Data...)
			case child.Type != html.ElementNode, isUnread(child), child.DataAtom == atom.Button, isLineNumber(child):
			case child.DataAtom == atom.Br:
				source = append(source, '\n')
			case gapAround(child.DataAtom) >= lineBreak:
				endLine()
				walk(child)
				if !startsWithLineBreak(child.NextSibling) {
					endLine()
				}
			default:
				walk(child)
			}
		}
	}
	walk(n)
	return strings.ReplaceAll(string(source), "\u00a0", " ")
}

func startsWithLineBreak(n *html.Node) bool {
	return n != nil && n.Type == html.TextNode && strings.HasPrefix(n.Data, "\n")
}

// isLineNumber knows the marks with which highlighters set numbers beside code.
func isLineNumber(n *html.Node) bool {
	classes := []string{"linenos", "lineno", "ln", "lnt", "line-number", "line-numbers-rows", "gutter"}
	isNamedSo := slices.ContainsFunc(strings.Fields(attribute(n, "class")), func(class string) bool { return slices.Contains(classes, class) })
	isRustdocs := n.DataAtom == atom.A && hasAttribute(n, "data-nosnippet")
	return (isNamedSo || isRustdocs) && strings.Trim(textOf(n), "0123456789 \t\n") == ""
}

// languageOf finds the name of a block's language on it, on its code element, or on the two elements around it.
func languageOf(block *html.Node) string {
	for _, n := range []*html.Node{block.FirstChild, block, block.Parent, block.Parent.Parent} {
		if n == nil {
			continue
		}
		names := []string{attribute(n, "data-language"), attribute(n, "data-lang")}
		for class := range strings.FieldsSeq(attribute(n, "class")) {
			for _, prefix := range []string{"language-", "lang-", "highlight-source-", "highlight-"} {
				if name, ok := strings.CutPrefix(class, prefix); ok {
					names = append(names, name)
				}
			}
		}
		if i := slices.IndexFunc(names, isLanguage); i >= 0 {
			return names[i]
		}
	}
	return ""
}

func isLanguage(name string) bool {
	const longest = 24
	return name != "" && name != "default" && len(name) <= longest && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789+#_-") == ""
}
