package web

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// These bound the time and memory that a page can cost.
const (
	maxNodes      = 1 << 20
	maxDepth      = 128 // An element that would lie deeper follows the last one instead.
	maxAttributes = 64
)

// parse makes a tree of a page, closing the elements that HTML lets an author leave open. It is in place of [html.Parse],
// whose repairs of misnested tags can take minutes and gigabytes, and which refuses a page with hundreds of unclosed ones.
func parse(source string) (*html.Node, error) {
	t := tree{open: []*html.Node{{Type: html.DocumentNode}}}
	tokens := html.NewTokenizer(strings.NewReader(source))
	tokens.AllowCDATA(true)
	for tokens.Next() != html.ErrorToken {
		switch token := tokens.Token(); token.Type {
		case html.TextToken:
			t.add(&html.Node{Type: html.TextNode, Data: token.Data})
		case html.EndTagToken:
			t.end(token)
		case html.StartTagToken, html.SelfClosingTagToken:
			t.start(token)
			// A noscript element holds what the page offers to those who run no scripts.
			if token.Type == html.SelfClosingTagToken || token.DataAtom == atom.Noscript {
				tokens.NextIsNotRawText()
			}
		}
		if t.nodes > maxNodes {
			return nil, errTooLarge
		}
	}
	return t.open[0], nil
}

// tree is a document that is being built.
type tree struct {
	open  []*html.Node // The first is the document, and the last gets what comes next.
	nodes int
}

func (t *tree) current() *html.Node { return t.open[len(t.open)-1] }

func (t *tree) add(n *html.Node) {
	t.current().AppendChild(n)
	t.nodes++
}

func (t *tree) start(token html.Token) {
	switch token.DataAtom {
	case atom.Html, atom.Head, atom.Body, atom.Thead, atom.Tbody, atom.Tfoot, atom.Colgroup, atom.Col:
		return // These elements only group others, and their tags are often left out.
	}
	t.closeBefore(token.DataAtom)
	if len(t.open) > maxDepth {
		t.open = t.open[:maxDepth]
	}
	n := &html.Node{Type: html.ElementNode, DataAtom: token.DataAtom, Data: token.Data, Attr: token.Attr[:min(len(token.Attr), maxAttributes)]}
	n.Namespace = t.current().Namespace
	if n.DataAtom == atom.Svg {
		n.Namespace = "svg"
	}
	t.add(n)
	if token.Type == html.StartTagToken && !slices.Contains(voids, n.DataAtom) {
		t.open = append(t.open, n)
	}
}

// closeBefore closes the elements that the start of another one ends.
func (t *tree) closeBefore(a atom.Atom) {
	if gapAround(a) >= lineBreak && !slices.Contains(voids, a) && a != atom.Iframe {
		t.close(is(atom.P), is(atom.Table, atom.Button))
	}
	switch a {
	case atom.Li:
		t.close(is(atom.Li), is(atom.Table, atom.Ul, atom.Ol, atom.Menu))
	case atom.Dt, atom.Dd:
		t.close(is(atom.Dt, atom.Dd), is(atom.Table, atom.Dl))
	case atom.Tr:
		t.close(is(atom.Tr, atom.Caption), is(atom.Table))
	case atom.Td, atom.Th:
		t.close(is(atom.Td, atom.Th), is(atom.Table))
	case atom.A, atom.Option, atom.Button:
		t.close(is(a), is(atom.Table))
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		t.close(isHeading, is(atom.Table))
	}
}

func (t *tree) end(token html.Token) {
	matches := func(n *html.Node) bool { return n.DataAtom == token.DataAtom && n.Data == token.Data }
	if isHeading(&html.Node{DataAtom: token.DataAtom}) {
		matches = isHeading // The end of any heading closes the open one.
	}
	t.close(matches, is(atom.Table))
}

// close closes the innermost element that matches, and all inside it, unless a barrier comes first.
func (t *tree) close(matches, isBarrier func(*html.Node) bool) {
	for i := len(t.open) - 1; i > 0; i-- {
		if matches(t.open[i]) {
			t.open = t.open[:i]
			return
		}
		if isBarrier(t.open[i]) {
			return
		}
	}
}

// is gives a test for elements of some kinds.
func is(kinds ...atom.Atom) func(*html.Node) bool {
	return func(n *html.Node) bool { return slices.Contains(kinds, n.DataAtom) }
}

func isHeading(n *html.Node) bool {
	return is(atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6)(n)
}

// voids are the elements that can have no content, and so have no end tag.
var voids = []atom.Atom{atom.Area, atom.Base, atom.Br, atom.Embed, atom.Frame, atom.Hr, atom.Img, atom.Input, atom.Link, atom.Meta, atom.Param, atom.Source, atom.Track, atom.Wbr}

// holds reports whether an element has one of some kinds inside it.
func holds(n *html.Node, kinds ...atom.Atom) bool {
	for d := range n.Descendants() {
		if slices.Contains(kinds, d.DataAtom) {
			return true
		}
	}
	return false
}

func attribute(n *html.Node, name string) string {
	for _, a := range n.Attr {
		if a.Key == name {
			return strings.TrimSpace(a.Val)
		}
	}
	return ""
}

func hasAttribute(n *html.Node, name string) bool {
	return slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name })
}

// textOf gives all the text in an element, as it stands.
func textOf(n *html.Node) string {
	var b strings.Builder
	for d := range n.Descendants() {
		if d.Type == html.TextNode {
			b.WriteString(d.Data)
		}
	}
	return b.String()
}
