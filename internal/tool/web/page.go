package web

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// selfClosed matches the XHTML tags that an HTML parser would leave open, taking the rest of the page for their text.
var selfClosed = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`<(script|style|title|textarea|iframe|a)(\s[^<>]*)?/>`)
})

// markdown gives a page as text. What the page marks as its main part comes first, and its menus after that.
func markdown(source string, at *url.URL, isXHTML bool) (string, error) {
	if isXHTML {
		source = selfClosed().ReplaceAllString(source, "<$1$2></$1>")
	}
	// With scripting off, the parser reads what a page offers to those who run no scripts.
	document, err := html.ParseWithOptions(strings.NewReader(source), html.ParseOptionEnableScripting(false))
	if err != nil {
		return "[The page is nested too deeply to keep its structure.]\n" + bareText(source), nil
	}
	p := survey(document)
	r := &renderer{base: at, page: at, out: &writer{}, room: new(maxBody)}
	if reference, err := parseReference(p.base); err == nil && len(p.base) <= maxURL {
		r.base = at.ResolveReference(reference)
	}
	if p.main != nil {
		r.children(p.main)
		p.main.Parent.RemoveChild(p.main)
	}
	main := r.take()
	r.children(document)
	rest := r.take()
	if *r.room < 0 {
		return "", errTooLarge
	}
	return p.assemble(main, rest, r.resolve(p.refresh)), nil
}

// page is what a document says about itself.
type page struct {
	title, base string
	refresh     string // the URL that a browser would go on to
	main        *html.Node
	hasScripts  bool
}

func survey(document *html.Node) (p page) {
	for n := range document.Descendants() {
		if n.Type != html.ElementNode || n.Namespace != "" {
			continue
		}
		switch {
		case n.DataAtom == atom.Title:
			p.title = cmp.Or(p.title, oneLine(textOf(n)))
		case n.DataAtom == atom.Base:
			p.base = cmp.Or(p.base, attribute(n, "href"))
		case n.DataAtom == atom.Script:
			p.hasScripts = true
		case n.DataAtom == atom.Meta && strings.EqualFold(attribute(n, "http-equiv"), "refresh"):
			_, target, _ := strings.Cut(attribute(n, "content"), "=")
			p.refresh = strings.Trim(target, ` "'`)
		case p.main == nil && (n.DataAtom == atom.Main || attribute(n, "role") == "main"):
			p.main = n
		}
	}
	return p
}

// scant is the length under which a page's text is likely to be only a frame for its scripts.
const scant = 200

func (p page) assemble(main, rest, refresh string) string {
	text := cmp.Or(main, rest)
	if main != "" && rest != "" {
		text += "\n\n[The rest of the page:]\n\n" + rest
	}
	var notes []string
	if p.title != "" && !strings.HasPrefix(text+"\n", "# "+p.title+"\n") {
		notes = append(notes, "Title: "+p.title)
	}
	switch {
	case refresh != "":
		notes = append(notes, fmt.Sprintf("[A browser would go on to %s]", refresh))
	case p.hasScripts && len(text) < scant:
		notes = append(notes, "[The page has little text. Its scripts, which were not run, may load more.]")
	case text == "":
		notes = append(notes, "[The page has no text.]")
	}
	return strings.TrimSpace(strings.Join(append(notes, text), "\n\n"))
}

// bareText gives the words of a page that the parser refuses, as it does one with hundreds of unclosed tags.
func bareText(source string) string {
	var out writer
	tokens := html.NewTokenizer(strings.NewReader(source))
	inCode := false
	for tokens.Next() != html.ErrorToken {
		token := tokens.Token()
		if token.Type == html.TextToken && !inCode {
			out.words(token.Data)
		} else if token.DataAtom == atom.Br || gapAround(token.DataAtom) > 0 {
			out.gap(lineBreak)
		}
		inCode = token.Type == html.StartTagToken && (token.DataAtom == atom.Script || token.DataAtom == atom.Style)
	}
	return out.String()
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
	for _, a := range n.Attr {
		if a.Key == name {
			return true
		}
	}
	return false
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

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
